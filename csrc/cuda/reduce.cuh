// Reductions in a fixed order. Every thread of the warp or block must make the call.
#pragma once

#include "cuda/launch.cuh"

namespace pyaan::cuda {

// Sized by each launch's Grid.
extern __shared__ __align__(16) unsigned char shared_bytes[];

// The sum over each aligned run of `lanes` threads, a power of two up to a warp, in all of them.
template <class T>
__device__ T sum_over_lanes(T value, int lanes = kWarpSize) {
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    value += __shfl_xor_sync(0xffffffff, value, distance);
  }
  return value;
}

// The block's sum, in every thread. Needs sizeof(T) of shared memory per warp.
template <class T>
__device__ T sum_over_block(T value) {
  T* warp_sums = reinterpret_cast<T*>(shared_bytes);
  value = sum_over_lanes(value);
  if (threadIdx.x % kWarpSize == 0) warp_sums[threadIdx.x / kWarpSize] = value;
  __syncthreads();
  T total = 0;
  for (int warp = 0; warp < kBlockSize / kWarpSize; ++warp) total += warp_sums[warp];
  __syncthreads();  // the next reduction may overwrite the sums
  return total;
}

// Combines each lane's values over the groups with `+`; only group 0 gets the result. Needs
// sizeof(Value) of shared memory per thread, which is in use until the next barrier.
template <class Value>
__device__ Value combine_groups(Value value, Layout layout) {
  Value* offered = reinterpret_cast<Value*>(shared_bytes);
  const int group = layout.group();
  // Each round, the upper half of the remaining groups hands its values to the lower half.
  for (int remaining = layout.groups; remaining > 1;) {
    const int kept = (remaining + 1) / 2;
    if (group >= kept && group < remaining) offered[threadIdx.x] = value;
    __syncthreads();
    if (group + kept < remaining) value = value + offered[threadIdx.x + kept * layout.lanes];
    remaining = kept;
  }
  return value;
}

template <class First, class Second = First>
struct Pair {
  First first;
  Second second;

  __device__ Pair operator+(const Pair& other) const { return {first + other.first, second + other.second}; }
};

// The block reduces rows [begin, end) column by column. Its groups take turns over the rows, adding
// term(row, column) to a zeroed value, and then one thread calls finish(column, total). A row
// takes several rounds only if one group fills the block, and then no shared memory is used.
template <int N, class Term, class Finish>
__device__ void reduce_rows(int64_t begin, int64_t end, int64_t width, Layout layout, Term term,
                            Finish finish) {
  for (int64_t first_column = 0; first_column < width; first_column += layout.lanes * N) {
    const int64_t column = first_column + layout.lane() * N;
    const bool active = layout.in_a_group() && column < width;
    decltype(term(begin, column)) total = {};
    if (active) {
#pragma unroll 4
      for (int64_t row = begin + layout.group(); row < end; row += layout.groups) {
        total = total + term(row, column);
      }
    }
    total = combine_groups(total, layout);
    if (active && layout.group() == 0) finish(column, total);
  }
}

}  // namespace pyaan::cuda
