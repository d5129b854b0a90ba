// One text's score for every label, and the questions that are asked of them. Under a sparse table each
// answer costs in proportion to the entries of the text's rows, however many labels there are.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "cpu/sparse_rows.h"

namespace pyaan {

struct Scored {
  int32_t label;
  float score;

  // The order of a ranking: the earlier label wins a tie.
  bool operator<(const Scored& other) const {
    return score != other.score ? score > other.score : label < other.label;
  }
};

// The scores to which a text's rows are added.
struct BaseScores {
  // All 0 if `given` is null.
  BaseScores(const float* given, int64_t classes);

  std::vector<float> values;  // Padded with -infinity.
  std::vector<Scored> ranking;
  uint64_t serial;  // Unlike its address, no later one has the same.
};

// It owns its scratch space, so use one per thread.
class Scores {
 public:
  // Takes a score for each label. They must stay in place, and have room up to padded(classes).
  void view(float* values, int64_t classes);
  // `base` plus `scale` times the sum of the rows.
  void compute(const SparseTable& table, const BaseScores& base, const int32_t* rows, int64_t count,
               float scale);

  float of(int32_t label) const;
  // Keeps the label out of later lists, if any of the rows has it.
  void hide(int32_t label) {
    if (!base_ || is_listed(label)) values_[base_ ? place_of_label_[label] : label] = -HUGE_VALF;
  }
  // log(the sum over all labels of exp(slope * score))
  float log_sum_exp(float slope);
  // The number of labels that rank before `scored`.
  int64_t count_before(Scored scored);
  // Appends the labels that score above `bar`, in no order.
  void above(float bar, std::vector<Scored>& out);
  // Appends the best of those, at most k, in order.
  void top(int64_t k, float bar, std::vector<Scored>& out);
  // Every label's score, with room up to padded(classes).
  float* all();
  // An empty list for the caller's use, which keeps its memory from text to text.
  std::vector<Scored>& list() { return list_.clear(), list_; }

 private:
  void append(float bar, int64_t most_unlisted, std::vector<Scored>& out);
  bool is_listed(int32_t label) const {
    return place_of_label_[label] < size_ && labels_[place_of_label_[label]] == label;
  }

  // Null if values_ has every label's score. Otherwise it has those of labels_, and the rest keep the base's.
  const BaseScores* base_ = nullptr;
  float* values_ = nullptr;
  int64_t size_ = 0;
  std::vector<float> own_values_, sums_, listed_base_;  // sums_ is all 0 between calls.
  std::vector<Scored> list_;
  std::vector<int32_t> labels_, place_of_label_, places_;
  // The last sum over a base, which is the same for text after text.
  struct {
    uint64_t serial;
    float slope;
    double sum;
  } base_sum_{};
};

}  // namespace pyaan
