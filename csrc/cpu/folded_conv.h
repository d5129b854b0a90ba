// The AAN's sentence encoder and relevance scorer at prediction, when the word vectors, the convolution and
// batch norm have been folded into one table. Every width is padded.
#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace pyaan {

struct FoldedConvKernels {
  // `taps` is [rows, 3, width]: what a word adds to the window after it, its own and the one before it.
  // `rows` has a row of zeros before and after the sentence's `count` words.
  // out = max(0, the largest sum of any window).
  void (*encode)(const float* taps, int64_t width, const int32_t* rows, int64_t count, float* out);
  // The scorer's last layer: output . max(0, hidden + bias).
  float (*score)(const float* hidden, const float* bias, const float* output, int64_t width);
  // total += factor * sentence.
  void (*accumulate)(const float* sentence, float factor, int64_t width, float* total);
};

PYAAN_DECLARE_KERNELS(FoldedConvKernels, folded_conv_kernels)

}  // namespace pyaan
