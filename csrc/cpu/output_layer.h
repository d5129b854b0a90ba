// SCBow's output layer: small matrix products, and the losses' errors and probabilities.
#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace pyaan {

// The rows of every matrix here are padded to this many floats, so kernels work on whole vectors.
constexpr int64_t kTile = 16;
static inline int64_t padded(int64_t width) { return (width + kTile - 1) / kTile * kTile; }

// The squared hinge wants a false label's logit at or below 0 and a true one's at or above kHingeGoal. A
// table of zeros then has no error on false labels, so updates are sparse from the start. The slope is capped
// at kHingeGoal, which keeps a batch of like texts from diverging.
constexpr float kHingeGoal = 2;
enum class Loss { softmax, logistic, squared_hinge };

// A matrix with any layout: the entry (i, j) is data[i * down + j * across].
struct Strided {
  const float* data;
  int64_t down, across;
};

struct OutputKernels {
  // c[m, n] = a[m, k] b[k, n], added to c if `accumulate`.
  void (*multiply)(int64_t m, int64_t n, int64_t k, Strided a, const float* b, int64_t b_stride, float* c,
                   int64_t c_stride, bool accumulate);

  // For training, on kTile texts at once with a text per column, so that nothing is summed across a
  // vector. Turns logits[classes, stride] into rate[text] * (the loss's slope as if every label were false).
  // `total` gets each text's log of the softmax denominator, or its loss as if every label were false.
  void (*errors)(Loss loss, float* logits, int64_t classes, int64_t stride, const float* rate, float* total);

  // For prediction, in place on one text's logits: softmax or sigmoid of (slope * logit + shift).
  void (*probabilities)(bool softmax, float* logits, int64_t classes, float slope, float shift);
};

PYAAN_DECLARE_KERNELS(OutputKernels, output_kernels)

}  // namespace pyaan
