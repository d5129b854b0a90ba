#pragma once

#include "cuda/launch.cuh"
#include "cuda/sentence_conv.h"

namespace pyaan::cuda {

// The same mask as on the CPU, recomputed wherever it is needed.
template <class T, int N>
__device__ Pack<T, N> drop(const SeededDropout& seeded, int64_t row, int64_t column, Pack<T, N> values) {
  if (!seeded.seed) return values;
  Dropout dropout = seeded.unseeded;
  dropout.key = make_dropout(*seeded.seed, seeded.stream, 0).key;
  const uint32_t row_key = dropout.row_key(row);
  const T keep_scale = dropout.keep_scale;
  for (int i = 0; i < N; ++i) values[i] *= dropout.keeps(row_key, column + i) ? keep_scale : 0;
  return values;
}

}  // namespace pyaan::cuda
