// Checks of ids and offsets. As in torch's own kernels, a bad one is a device-side assertion: reporting it to
// the caller would make the host wait, so the error surfaces at the next synchronisation.
#pragma once

#undef NDEBUG  // keeps the device's __assert_fail declared
#include <assert.h>

#include "cuda/launch.cuh"

#define PYAAN_DEVICE_CHECK(condition, message) \
  if (!(condition)) __assert_fail(message, __FILE__, __LINE__, __func__)

namespace pyaan::cuda {

__device__ inline int64_t checked_id(int64_t id, int64_t lowest, int64_t limit) {
  PYAAN_DEVICE_CHECK(id >= lowest && id < limit, "pyaan: an id is outside its table");
  return id;
}

struct Span {
  int64_t begin, end;
};

// Where a segment lies. If there is none, index 0 is still checked, as an empty one.
__device__ inline Span checked_segment(Segments in, int64_t index) {
  const int64_t begin = in.offsets[index], end = in.offsets[lesser(index + 1, in.count)];
  const bool starts = index == 0 ? begin == 0 : begin >= 0;
  const bool ends = index + 1 < in.count ? end <= in.items : end == in.items;
  PYAAN_DEVICE_CHECK(starts && begin <= end && ends,
                     "pyaan: offsets must rise from 0 to the number of items");
  return {begin, end};
}

// How many blocks or threads it takes to check every segment.
__host__ __device__ inline int64_t checks_of(Segments segments) {
  return segments.count > 0 ? segments.count : 1;
}

// The index of the last of `count` ascending values that is at most `wanted`, or -1. It stays within the
// values whatever they hold, so it can share a launch with their check.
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
