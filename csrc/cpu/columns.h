// Walks a row of any width one vector at a time, so that a kernel is written once for its whole
// vectors and its ragged end. For kernel files only.
#pragma once

#include "base/layout.h"
#include "cpu/simd.h"

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#define PYAAN_LAMBDA __attribute__((always_inline))

namespace pyaan::PYAAN_ISA {

// As many values of type U as Vec<T> has lanes.
template <class U, class T>
using Beside = Vec<U, kLanes<T>>;

template <class T>
PYAAN_INLINE Beside<int32_t, T> splat_beside(int32_t value) {
  return value + Beside<int32_t, T>{};
}

// kLanes<T> columns from `at`, or if not `Whole` only `count`; the others read as 0.
template <class T, bool Whole>
struct Columns {
  int64_t at;
  int count;

  template <class U>
  PYAAN_INLINE Beside<U, T> load(const U* row) const {
    using V = Beside<U, T>;
    V v{};
    if constexpr (Whole) {
      __builtin_memcpy(&v, row + at, sizeof v);
#if defined(__AVX512F__)
    } else if constexpr (sizeof(T) == 4) {
      v = (V)_mm512_maskz_loadu_epi32((1u << count) - 1, row + at);
#elif defined(__AVX2__)
    } else if constexpr (sizeof(T) == 4) {
      v = (V)_mm256_maskload_epi32((const int*)(row + at), (__m256i)(lanes() < count));
#endif
    } else {
      for (int i = 0; i < kLanes<T> && i < count; ++i) v[i] = row[at + i];
    }
    return v;
  }

  template <class U>
  PYAAN_INLINE void store(U* row, Beside<U, T> v) const {
    if constexpr (Whole) {
      __builtin_memcpy(row + at, &v, sizeof v);
#if defined(__AVX512F__)
    } else if constexpr (sizeof(T) == 4) {
      _mm512_mask_storeu_epi32(row + at, (1u << count) - 1, (__m512i)v);
#elif defined(__AVX2__)
    } else if constexpr (sizeof(T) == 4) {
      _mm256_maskstore_epi32((int*)(row + at), (__m256i)(lanes() < count), (__m256i)v);
#endif
    } else {
      for (int i = 0; i < kLanes<T> && i < count; ++i) row[at + i] = v[i];
    }
  }

  PYAAN_INLINE void add(T* row, Vec<T> v) const { store(row, load(row) + v); }

  // 0, 1, 2, ...
  static PYAAN_INLINE Beside<int32_t, T> lanes() {
    static constexpr int32_t kOrder[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return Columns<T, true>{0, kLanes<T>}.load(kOrder);
  }
};

template <class T, class Body>
PYAAN_INLINE void for_columns(int64_t width, Body body) {
  int64_t at = 0;
  for (; at + kLanes<T> <= width; at += kLanes<T>) body(Columns<T, true>{at, kLanes<T>});
  if (at < width) body(Columns<T, false>{at, int(width - at)});
}

// `mask ? yes : no`, where the mask's lanes may be of another width than the values'.
template <class Mask, class V>
PYAAN_INLINE V select(Mask mask, V yes, V no) {
  if constexpr (sizeof(Mask) == sizeof(V)) {
    return mask ? yes : no;
  } else {
    return __builtin_convertvector(mask, decltype(yes == no)) ? yes : no;
  }
}

// NaN stays NaN.
template <class V>
PYAAN_INLINE V relu(V x) {
  return x < 0 ? V{} : x;
}

PYAAN_INLINE Vec<double> sigmoid(Vec<double> x) {
  for (int i = 0; i < kLanes<double>; ++i) x[i] = 1 / (1 + __builtin_exp(-x[i]));
  return x;
}

template <class V>
PYAAN_INLINE V tanh(V x) {
  return 2 * sigmoid(x + x) - 1;
}

}  // namespace pyaan::PYAAN_ISA
