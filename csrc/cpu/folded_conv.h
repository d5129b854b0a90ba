// The AAN's sentence encoder and relevance scorer at prediction, when the word vectors, the convolution and
// batch norm have been folded into one table.
#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace pyaan {

// Widths are multiples of this, which is a whole number of vectors on every instruction set.
constexpr int64_t kFoldedWidthStep = 16;
// `score` works on this many sentences at a time, so its arrays have room for a multiple of it.
constexpr int64_t kScoredTogether = 6;

struct FoldedConvKernels {
  // `taps` is [rows, 3, width]: what a word adds to the window after it, its own and the one before it.
  // `rows` has a row of zeros before and after the sentence's `count` words.
  // out = max(0, the largest sum of any window).
  void (*encode)(const float* taps, int64_t width, const int32_t* rows, int64_t count, float* out);
  // scores[i] = output . max(0, sentences[i] @ weight + bias). `weight` is [inputs, width].
  void (*score)(const float* const* sentences, int64_t count, const float* weight, int64_t inputs,
                int64_t width, const float* bias, const float* output, float* scores);
  // total += factor * sentence.
  void (*accumulate)(const float* sentence, float factor, int64_t width, float* total);
};

PYAAN_DECLARE_KERNELS(FoldedConvKernels, folded_conv_kernels)

}  // namespace pyaan
