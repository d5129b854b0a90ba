// Stands in for the toolkit's header, so that an ordinary C++ compiler builds csrc/cuda unchanged
// and runner.cpp executes it. It has only what the kernels use: anything else fails to compile.
#pragma once

#include <assert.h>
#include <math.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <tuple>

#define __global__
#define __host__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// Right for `extern __shared__` and an error on a local array, whose contents and bounds the runner
// could not control.
#define __shared__ __attribute__((weak))

#define CUDART_VERSION 0
#define __CUDA_ARCH_LIST__ 0

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

extern dim3 threadIdx, blockIdx, blockDim, gridDim;

enum cudaError_t {
  cudaSuccess,
  cudaErrorInvalidConfiguration,
  cudaErrorLaunchFailure,
  cudaErrorInsufficientDriver,
};

using cudaStream_t = struct CUstream_st*;

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
};

struct cudaFuncAttributes {};

namespace host_runner {

cudaError_t run(const cudaLaunchConfig_t& config, const std::function<void()>& kernel);

// Waits for the whole warp and returns the word that each of its lanes offered.
const uint64_t* exchange(unsigned mask, uint64_t word, int line);

void block_barrier(int line);

// Abandons the launch, which then fails with this message.
[[noreturn]] void fail(const char* message);

template <class T>
T read_lane(unsigned mask, T value, unsigned lane, int line) {
  static_assert(sizeof(T) == 4 || sizeof(T) == 8);
  uint64_t word = 0;
  std::memcpy(&word, &value, sizeof(T));
  std::memcpy(&value, exchange(mask, word, line) + lane % 32, sizeof(T));
  return value;
}

}  // namespace host_runner

const char* cudaGetErrorString(cudaError_t error);

inline cudaError_t cudaGetLastError() { return cudaSuccess; }

template <class Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes*, Kernel*) {
  return cudaSuccess;
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments&&... arguments) {
  const std::tuple<Parameters...> copies(arguments...);
  return host_runner::run(*config, [&] { std::apply(kernel, copies); });
}

// The line of each call lets the runner tell threads that meet from threads that have diverged.
inline void __syncthreads(int line = __builtin_LINE()) { host_runner::block_barrier(line); }

inline void __syncwarp(int line = __builtin_LINE()) { host_runner::exchange(0xffffffff, 0, line); }

template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned distance, int line = __builtin_LINE()) {
  return host_runner::read_lane(mask, value, threadIdx.x - (threadIdx.x % 32 < distance ? 0 : distance),
                                line);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int bits, int line = __builtin_LINE()) {
  return host_runner::read_lane(mask, value, threadIdx.x ^ bits, line);
}

inline unsigned __match_any_sync(unsigned mask, int value, int line = __builtin_LINE()) {
  const uint64_t* offered = host_runner::exchange(mask, value, line);
  unsigned peers = 0;
  for (int lane = 0; lane < 32; ++lane) peers |= unsigned{offered[lane] == uint64_t(value)} << lane;
  return peers;
}

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }

inline void atomicAdd(int* sum, int value) { *sum += value; }

template <class T>
T rsqrt(T value) {
  return 1 / sqrt(value);
}

#define __assert_fail(message, file, line, function) host_runner::fail(message)
