// How rows of numbers lie in memory. The functions are static, so each instruction set keeps its own copy.
#pragma once

#include <cstdint>

namespace pyaan {

// A padded row is a multiple of this many values. That is whole vectors on every instruction set, so a kernel
// needs no ragged end, and whole cache lines, so threads don't share one.
constexpr int64_t kPadding = 16;
static inline int64_t padded(int64_t width) { return (width + kPadding - 1) / kPadding * kPadding; }

template <class T>
static inline __attribute__((always_inline)) void prefetch_row(const T* row, int64_t width) {
  for (int64_t at = 0; at < width; at += 64 / sizeof(T)) __builtin_prefetch(row + at);
  __builtin_prefetch(row + width - 1);
}

}  // namespace pyaan
