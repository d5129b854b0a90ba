// The vector type of the instruction set being compiled, on the compiler's vector extensions.
//
// Kernel files keep everything inside `namespace pyaan::PYAAN_ISA` and use no templates or inline functions
// from elsewhere: the linker would merge the copies, and an old CPU could be handed the AVX one.
#pragma once

#include <cstdint>

namespace pyaan::PYAAN_ISA {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64, kVectorRegisters = 32;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32, kVectorRegisters = 16;
#elif defined(__aarch64__)
constexpr int kVectorBytes = 16, kVectorRegisters = 32;
#else
constexpr int kVectorBytes = 16, kVectorRegisters = 16;
#endif

template <class T>
constexpr int kLanes = kVectorBytes / sizeof(T);

template <class T, int Lanes>
struct VectorOf {
  typedef T type __attribute__((vector_size(Lanes * sizeof(T))));
};
template <class T, int Lanes = kLanes<T>>
using Vec = typename VectorOf<T, Lanes>::type;

#define PYAAN_INLINE inline __attribute__((always_inline))

// A whole vector, or with `Lanes` a narrower one.
template <class T, int Lanes = kLanes<T>>
PYAAN_INLINE Vec<T, Lanes> load(const T* from) {
  Vec<T, Lanes> v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}

template <class T, class V>
PYAAN_INLINE void store(T* to, V v) {
  static_assert(sizeof v[0] == sizeof(T));
  __builtin_memcpy(to, &v, sizeof v);
}

template <class T>
PYAAN_INLINE Vec<T> splat(T value) {
  return value - Vec<T>{};
}

// For vectors and scalars alike.
template <class V>
PYAAN_INLINE V max(V a, V b) {
  return a > b ? a : b;
}

template <class V>
PYAAN_INLINE V min(V a, V b) {
  return a < b ? a : b;
}

template <class V>
PYAAN_INLINE auto sum_lanes(V v) {
  for (unsigned half = sizeof v / sizeof v[0] / 2; half > 0; half /= 2) {
    for (unsigned i = 0; i < half; ++i) v[i] += v[i + half];
  }
  return +v[0];
}

template <class V>
PYAAN_INLINE auto max_lanes(V v) {
  auto best = +v[0];
  for (unsigned i = 1; i < sizeof v / sizeof v[0]; ++i) best = max(best, +v[i]);
  return best;
}

// e^x within 3e-7 of its value, for x clamped to [-87, 87]. NaN stays NaN.
PYAAN_INLINE Vec<float> exp(Vec<float> x) {
  x = min(splat(87.f), max(splat(-87.f), x));
  // Adding 1.5 * 2^23 rounds to a whole number and leaves it in the low bits.
  const Vec<float> shifted = x * 1.44269504f + 12582912.f, whole = shifted - 12582912.f;
  const Vec<float> r = x - whole * 0.693359375f + whole * 2.12194440e-4f;
  const Vec<float> series =
      1.f + r * (1.f + r * (0.5f + r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120 + r * (1.f / 720))))));
  return series * (Vec<float>)(((Vec<uint32_t>)shifted + 127u) << 23);
}

PYAAN_INLINE Vec<float> sigmoid(Vec<float> x) { return 1.f / (1.f + exp(-x)); }

}  // namespace pyaan::PYAAN_ISA
