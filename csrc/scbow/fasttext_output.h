// The two ways of turning scores into probabilities that only fastText's own models use.
#pragma once

#include <cstdint>
#include <vector>

namespace pyaan {

// Where the k likeliest labels of each text go, best first: both are [texts, k].
struct TopLabels {
  int64_t k;
  int32_t* labels;
  float* probabilities;
};

struct Candidate {
  float probability;
  int32_t node;
};

float dot(const float* a, const float* b, int64_t width);

// Negative sampling and one-vs-all read the sigmoid from a table, so it rises in steps of 1/32 between
// -8 and 8. Labels therefore often tie, and ties are broken as fastText breaks them.
void stepped_sigmoid(const float* logits, int64_t count, float* probabilities);
// For one text: up to k labels that reach the threshold, best first.
std::vector<Candidate> likeliest_of(const float* probabilities, int64_t labels, int64_t k, float threshold);

// Hierarchical softmax: a Huffman tree over the labels, with a logistic unit at each fork.
class LabelTree {
 public:
  explicit LabelTree(const std::vector<int64_t>& label_counts);

  int64_t labels() const { return static_cast<int64_t>(forks_.size()) + 1; }

  // Calls visit(fork, whether the way turns right there), from the label up to the root.
  template <class Visit>
  void climb(int32_t label, const Visit& visit) const {
    for (int32_t way = ways_[label]; way >= 0; way = ways_[labels() + way / 2]) visit(way / 2, way % 2);
  }

  // Per logit: 1 where the way to `label` turns right, -1 where it turns left, and 0 off the way.
  std::vector<int> turns(int32_t label) const;

  // Both arrays are [texts, labels]. The last logit is unused, as there is one fork fewer than labels.
  void probabilities(const float* logits, int64_t texts, float* probabilities, int threads) const;

  // For one text: up to k labels, best first. It leaves a branch where fastText does, just above the
  // threshold. With `output` [labels, width] the scores are a hidden vector, and only the forks on promising
  // paths are multiplied out. With null they are the logits.
  std::vector<Candidate> best(const float* score, int64_t width, const float* output, int64_t k,
                              float threshold) const;

 private:
  struct Fork {
    int32_t left, right;  // a label, or labels() plus an earlier fork
  };
  std::vector<Fork> forks_;
  std::vector<int32_t> ways_;  // Per node: twice the fork above it, plus 1 on the right; -1 for the root.
};

}  // namespace pyaan
