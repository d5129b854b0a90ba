// Reductions in a fixed order. Every thread of the warp or block must make the call.
#pragma once

#include "cuda/launch.cuh"

namespace pyaan::cuda {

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
  for (int warp = 0; warp < kWarps; ++warp) total += warp_sums[warp];
  __syncthreads();  // the next reduction may overwrite the sums
  return total;
}

// The sum over the block's earlier threads. Needs an int of shared memory per warp.
__device__ inline int sum_before(int value) {
  int* warp_sums = reinterpret_cast<int*>(shared_bytes);
  const int lane = threadIdx.x % kWarpSize, warp = threadIdx.x / kWarpSize;
  int sum = value;
  for (int distance = 1; distance < kWarpSize; distance *= 2) {
    const int earlier = __shfl_up_sync(0xffffffff, sum, distance);
    if (lane >= distance) sum += earlier;
  }
  if (lane == kWarpSize - 1) warp_sums[warp] = sum;
  __syncthreads();
  for (int earlier = 0; earlier < warp; ++earlier) sum += warp_sums[earlier];
  __syncthreads();
  return sum - value;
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

// The sum of term(index) over [begin, end) in steps of `step`. A few terms are taken before any is added, so
// that their loads wait for memory together.
template <int kAtOnce = 4, class Term>
__device__ auto sum_terms(int64_t begin, int64_t end, int step, Term term) {
  using Value = decltype(term(begin));
  Value total = {};
  for (int64_t first = begin; first < end; first += kAtOnce * step) {
    Value terms[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) terms[i] = term(lesser(first + i * step, end - 1));
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      if (first + i * step < end) total = total + terms[i];
    }
  }
  return total;
}

// The block reduces columns [0, width). Each group gives its part(column), and then one thread calls
// finish(column, total). A row takes several rounds only if one group fills the block, and then no shared
// memory is used.
template <int N, class Part, class Finish>
__device__ void reduce_columns(int64_t width, Layout layout, Part part, Finish finish) {
  for (int64_t first_column = 0; first_column < width; first_column += layout.lanes * N) {
    const int64_t column = first_column + layout.lane() * N;
    const bool active = layout.in_a_group() && column < width;
    decltype(part(column)) total = {};
    if (active) total = part(column);
    total = combine_groups(total, layout);
    if (active && layout.group() == 0) finish(column, total);
  }
}

}  // namespace pyaan::cuda
