// The loss of the default model, and the exact step on one text's dual variables.
//
// A true label should score `margin` above a threshold, and a false one below it. The loss is half the sum of
// the squared shortfalls, over the true labels and the few highest false ones, which are the text's rivals.
// With the threshold at 0 that is the squared hinge, one label against the rest. With the threshold that
// suits the text best, the labels compete as under a softmax.
#pragma once

#include <cstdint>
#include <vector>

#include "scbow/scores.h"

namespace pyaan {

// What a text has added to the table: for each label, this multiple of its features.
struct Duals {
  const int32_t* true_labels;
  float* of_true;
  int64_t true_count;
  Scored* of_rivals;  // Those in use come first, and are negative.
  int64_t rival_count;
};

// Sums over the texts of a pass.
struct PassTotals {
  double loss = 0;  // Before each text's step.
  double gain = 0;  // In the dual objective.
  // The objective's slope and curvature in a factor on all scores. They hold for the texts' first steps only.
  double scale_slope = 0, scale_curvature = 0;
};

// It owns its scratch space, so use one per thread.
class Hinge {
 public:
  Hinge(int64_t classes, bool competing, float margin)
      : competing_(competing), margin_(margin), listed_(classes) {}

  // Moves the duals to their optimum, and lists the changes. `curvature` is how much a unit of a dual adds to
  // the text's own score, and `cost` is the weight of its loss. A dual stays as it is if it is right to
  // within `tolerance` of the margin.
  void step(Scores& scores, const Duals& duals, float curvature, float cost, float tolerance,
            std::vector<Scored>& changes, PassTotals& totals);

 private:
  struct Label {
    int32_t label;
    float score, dual;
    float standing;  // The score without the text's own share, and for a true label less the margin.
    float* place;    // Of the dual, if it has one.
  };

  void list_labels(Scores& scores, const Duals& duals, float curvature);
  float best_threshold(size_t rivals) const;

  bool competing_;
  float margin_;
  std::vector<Label> true_, false_;  // Where it matters, each starts with the one that falls shortest.
  std::vector<uint8_t> listed_;      // All 0 between calls.
};

}  // namespace pyaan
