// A warp's part of a matrix product, from shared memory into registers.
#pragma once

#include "cuda/launch.cuh"

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define PYAAN_HAS_TENSOR_CORES
#endif

namespace pyaan::cuda {

// Starts to copy 16 bytes to shared memory, or zeros if `from` is not `wanted`.
template <class T>
__device__ void start_copy(T* to, const T* from, bool wanted) {
#ifdef PYAAN_HAS_TENSOR_CORES
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(to));
  asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from), "r"(16 * wanted)
               : "memory");
#else
  using Bytes = Pack<T, 16 / sizeof(T)>;
  (wanted ? Bytes::load(from) : Bytes{}).store(to);
#endif
}

// Waits for the whole block's copies.
__device__ inline void finish_copies() {
#ifdef PYAAN_HAS_TENSOR_CORES
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncthreads();
}

#ifdef PYAAN_HAS_TENSOR_CORES
// Tensor cores keep only the 11 leading bits of a float. With a = A + a' and b = B + b' cut there, the rest
// of the product is a' b + A b', which is a thousand times smaller. So bfloat16 is exact enough for it, and
// one more instruction takes both of its terms.
struct Split {
  unsigned leading, corrections;
};

template <bool kLeft>
__device__ Split split(float value) {
  const float leading = __uint_as_float(__float_as_uint(value) & 0xffffe000), rest = value - leading;
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(kLeft ? rest : value), "f"(kLeft ? leading : rest));
  return {__float_as_uint(leading), pair};
}

// sums [16, 8] += a [16, 8] b [8, 8]
__device__ inline void add_product(float (&sums)[4], const Split (&a)[4], const Split (&b)[2]) {
#define PYAAN_MMA(shape, type, part)                                         \
  asm("mma.sync.aligned." shape ".row.col.f32." type "." type                \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])           \
      : "r"(a[0].part), "r"(a[1].part), "r"(a[2].part), "r"(a[3].part), "r"(b[0].part), "r"(b[1].part))
  PYAAN_MMA("m16n8k16", "bf16", corrections);
  PYAAN_MMA("m16n8k8", "tf32", leading);
#undef PYAAN_MMA
}
#endif

// 32 rows by 8 * kTiles columns, held as tensor cores hold them: a lane has two neighbouring columns of every
// eighth row in each tile.
template <class T, int kTiles>
struct WarpProduct {
  static constexpr int kRows = 32, kColumns = 8 * kTiles, kDepth = 64 / sizeof(T);

  Pack<T, 2> sums[4][kTiles] = {};

  __device__ static int row(int eighth) { return threadIdx.x % kWarpSize / 4 + 8 * eighth; }
  __device__ static int column(int tile) { return threadIdx.x % 4 * 2 + 8 * tile; }

  // Adds the product of left(row, k) and right(k, column) over k < kDepth.
  template <class Left, class Right>
  __device__ void add(Left left, Right right) {
#ifdef PYAAN_HAS_TENSOR_CORES
    if constexpr (std::is_same_v<T, float>) {
      add_on_tensor_cores(left, right);
    } else
#endif
    {
      add_one_by_one(left, right);
    }
  }

  template <class Left, class Right>
  __device__ void add_one_by_one(Left left, Right right) {
#pragma unroll 1
    for (int k = 0; k < kDepth; ++k) {
#pragma unroll
      for (int tile = 0; tile < kTiles; ++tile) {
        const Pack<T, 2> pair{right(k, column(tile)), right(k, column(tile) + 1)};
#pragma unroll
        for (int i = 0; i < 4; ++i) sums[i][tile] = sums[i][tile] + pair * left(row(i), k);
      }
    }
  }

#ifdef PYAAN_HAS_TENSOR_CORES
  template <class Left, class Right>
  __device__ void add_on_tensor_cores(Left left, Right right) {
    const int k = threadIdx.x % 4;
    Split a[2][2][4];  // by half of the rows and half of the depth
#pragma unroll
    for (int i = 0; i < 16; ++i) {
      a[i / 8][i / 4 % 2][i % 4] = split<true>(left(row(i / 8 * 2 + i % 2), k + i / 2 % 4 * 4));
    }
#pragma unroll
    for (int tile = 0; tile < kTiles; ++tile) {
      Split b[2][2];
#pragma unroll
      for (int i = 0; i < 4; ++i) b[i / 2][i % 2] = split<false>(right(k + 4 * i, row(tile)));
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        // Tensor cores round towards zero, so a long sum kept in them would shrink.
        float part[4] = {};
        add_product(part, a[half][0], b[0]);
        add_product(part, a[half][1], b[1]);
#pragma unroll
        for (int i = 0; i < 4; ++i) sums[2 * half + i / 2][tile][i % 2] += part[i];
      }
    }
  }
#endif
};

}  // namespace pyaan::cuda
