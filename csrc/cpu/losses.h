// SCBow's losses: from logits to errors in training, and to probabilities in prediction.
#pragma once

#include <cstdint>

#include "base/layout.h"
#include "cpu/isa.h"

namespace pyaan {

// Texts are trained this many at once with a text per column, so that nothing is summed across a vector.
constexpr int64_t kTile = kPadding;

struct TrueLabel {
  int32_t text, label;  // The column and the row of the tile.
  float logit;
  float share;  // 1 / the number of the text's labels
};

struct LossTile {
  // [classes, kTile]. They become the errors: the text's rate times the loss's slope by the logit.
  float* logits;
  int64_t classes;
  const TrueLabel* true_labels;
  int64_t true_count;
  float rates[kTile];  // Negative, to descend; 0 in a column with no text.
  float skip_below;    // A loss may leave a text alone whose slopes are smaller.

  // The results for each text: its loss, and whether its errors are worth a step.
  float losses[kTile];
  bool moves[kTile];
};

using Loss = void (*)(LossTile& tile);

struct LossKernels {
  // Null if there is none of that name.
  Loss (*named)(const char* name);
  // In place on one text's padded logits: softmax or sigmoid of (slope * logit + shift).
  void (*probabilities)(bool softmax, float* logits, int64_t classes, float slope, float shift);
};

PYAAN_DECLARE_KERNELS(LossKernels, loss_kernels)

}  // namespace pyaan
