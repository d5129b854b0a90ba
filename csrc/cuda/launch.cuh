// Checked launches, and the one way in which kernels lay threads over rows.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "cuda/stream.h"

// Left alone, the compiler spills registers to fit one more block on a multiprocessor.
#define PYAAN_KERNEL_WITH_ROOM_FOR(blocks) __global__ __launch_bounds__(kBlockSize, blocks) void
#define PYAAN_KERNEL PYAAN_KERNEL_WITH_ROOM_FOR(3)

namespace pyaan::cuda {

constexpr int kBlockSize = 256;
constexpr int kWarpSize = 32, kWarps = kBlockSize / kWarpSize;

__host__ __device__ constexpr int64_t ceil_div(int64_t count, int64_t size) {
  return (count + size - 1) / size;
}

template <class T>
__device__ T lesser(T one, T other) {
  return other < one ? other : one;
}

// Sized by each launch's Grid.
extern __shared__ __align__(16) unsigned char shared_bytes[];

struct Grid {
  int64_t blocks;
  size_t shared_bytes = 0;
};

// One thread for each of `count` items, which it finds with thread_index().
inline Grid threads_for(int64_t count) { return {ceil_div(count, kBlockSize)}; }

__device__ inline int64_t thread_index() { return int64_t{blockIdx.x} * kBlockSize + threadIdx.x; }

template <class... Parameters, class... Arguments>
void launch(const char* name, void (*kernel)(Parameters...), Grid grid, const Stream& stream,
            Arguments... arguments) {
  if (grid.blocks == 0) return;
  if (grid.blocks > INT32_MAX) throw std::runtime_error(std::string("input too large for ") + name);
  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(static_cast<unsigned>(grid.blocks));
  config.blockDim = dim3(kBlockSize);
  config.dynamicSmemBytes = grid.shared_bytes;
  config.stream = static_cast<cudaStream_t>(stream.handle);
  const cudaError_t error = cudaLaunchKernelEx(&config, kernel, arguments...);
  if (error != cudaSuccess) {
    cudaGetLastError();
    throw std::runtime_error(std::string("cannot run ") + name + ": " + cudaGetErrorString(error));
  }
}

// N neighbouring columns, which load and store in one instruction.
template <class T, int N>
struct alignas(sizeof(T) * N) Pack {
  T values[N];

  __device__ T& operator[](int i) { return values[i]; }
  __device__ T operator[](int i) const { return values[i]; }

  __device__ static Pack load(const T* from) { return *reinterpret_cast<const Pack*>(from); }
  __device__ void store(T* to) const { *reinterpret_cast<Pack*>(to) = *this; }

  __device__ Pack operator+(Pack other) const {
    for (int i = 0; i < N; ++i) other[i] += values[i];
    return other;
  }
  __device__ Pack operator*(Pack other) const {
    for (int i = 0; i < N; ++i) other[i] *= values[i];
    return other;
  }
  __device__ Pack operator*(T factor) const {
    Pack product;
    for (int i = 0; i < N; ++i) product[i] = values[i] * factor;
    return product;
  }
};

// Calls body(integral_constant<N>) with the widest pack that keeps every row of `matrices` aligned.
// Fresh allocations need no mention. Doubles serve only gradient checks and go one at a time.
template <class T, class Body>
void with_pack_size(int64_t width, std::initializer_list<const void*> matrices, Body body) {
  if constexpr (std::is_same_v<T, float>) {
    uintptr_t addresses = width * sizeof(T);
    for (const void* matrix : matrices) addresses |= reinterpret_cast<uintptr_t>(matrix);
    if (addresses % 16 == 0) return body(std::integral_constant<int, 4>{});
    if (addresses % 8 == 0) return body(std::integral_constant<int, 2>{});
  }
  body(std::integral_constant<int, 1>{});
}

// Splits a block into groups of `lanes` threads. A group works on one row at a time with its lanes
// on neighbouring packs, so loads coalesce at any width. Threads left over belong to no group.
struct Layout {
  int lanes, groups;

  static Layout for_packs(int64_t packs) {
    const int lanes = static_cast<int>(std::clamp<int64_t>(packs, 1, kBlockSize));
    return {lanes, kBlockSize / lanes};
  }

  // Groups that divide a warp, for kernels that reduce along a row with sum_over_lanes.
  static Layout within_warps(int64_t packs) {
    int lanes = 1;
    while (lanes < packs && lanes < kWarpSize) lanes *= 2;
    return {lanes, kBlockSize / lanes};
  }

  // One group for each of `rows`, which it finds with row().
  Grid groups_for(int64_t rows) const { return {ceil_div(rows, groups)}; }

  __device__ int lane() const { return threadIdx.x % lanes; }
  __device__ int group() const { return threadIdx.x / lanes; }
  __device__ bool in_a_group() const { return group() < groups; }
  __device__ int64_t row() const { return in_a_group() ? int64_t{blockIdx.x} * groups + group() : INT64_MAX; }
};

}  // namespace pyaan::cuda
