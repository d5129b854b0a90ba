#pragma once

#include "cuda/launch.cuh"

namespace pyaan::cuda {

// The index of the last of `count` ascending values that is at most `wanted`, or -1.
__device__ inline int64_t last_at_most(const int64_t* values, int64_t count, int64_t wanted) {
  int64_t low = -1, high = count;
  while (high - low > 1) {
    const int64_t middle = (low + high) / 2;
    if (values[middle] <= wanted) {
      low = middle;
    } else {
      high = middle;
    }
  }
  return low;
}

}  // namespace pyaan::cuda
