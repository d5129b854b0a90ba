#pragma once

#include "cuda/launch.cuh"
#include "cuda/sentence_conv.h"

namespace pyaan::cuda {

__device__ inline Dropout seeded(const SeededDropout& in) {
  Dropout dropout = in.unseeded;
  if (in.seed) dropout.key = make_dropout(*in.seed, in.stream, 0).key;
  return dropout;
}

// The same mask as on the CPU, recomputed wherever it is needed.
template <class T, int N>
__device__ Pack<T, N> drop(const Dropout& dropout, int64_t row, int64_t column, Pack<T, N> values) {
  const uint32_t row_key = dropout.row_key(row);
  const T keep_scale = dropout.keep_scale;
  for (int i = 0; i < N; ++i) values[i] *= dropout.keeps(row_key, column + i) ? keep_scale : 0;
  return values;
}

}  // namespace pyaan::cuda
