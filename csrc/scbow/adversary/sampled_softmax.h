// The question that both source adversaries answer: which of these candidates did the text come from?
//
// A source group is a source together with a label. A text's candidates are its own group and those of a few
// random texts with the same label. The label is thus no clue, chance is ln(kCandidates) on any data, and the
// work for a text does not grow with the number of sources.
#pragma once

#include <cstdint>
#include <vector>

#include "base/random.h"

namespace pyaan {

constexpr int kCandidates = 16;
constexpr int32_t kNoGroup = -1;

struct SourceGroups {
  std::vector<int32_t> of_text;  // kNoGroup for a text that the adversary does not see
  std::vector<int32_t> label;    // per group

  int64_t size() const { return int64_t(label.size()); }
  // Throws unless the groups fit this many texts and classes.
  void validate(int64_t texts, int64_t classes) const;
};

struct SampledSoftmax {
  int32_t groups[kCandidates];  // The true one is first.
  float probabilities[kCandidates];

  // Scores the groups by their rows of `weights` [groups, width], and returns the loss of that guess.
  float forward(const float* weights, int64_t width, const float* view);
  float error(int place) const { return probabilities[place] - (place == 0); }
  // The gradient by the view, of the guess's loss or of its distance from an even guess.
  void loss_gradient(const float* weights, int64_t width, float* out) const;
  void confusion_gradient(const float* weights, int64_t width, float* out) const;
};

class NegativeSampler {
 public:
  NegativeSampler(const SourceGroups& groups, int64_t classes);
  void draw(int32_t group, int32_t label, Random random, SampledSoftmax& out) const;

 private:
  std::vector<int64_t> starts_;  // [classes + 1]
  std::vector<int32_t> pool_;    // each text's group, by label
};

}  // namespace pyaan
