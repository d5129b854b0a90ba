// A row is handled in panels of as many vectors as fit in registers, so that each float of the table is
// touched once and the sum or step never goes through memory.
#include "cpu/rows.h"

#include "cpu/simd.h"

namespace pyaan::PYAAN_ISA {
namespace {

constexpr int kPanel = 13;  // Vectors. With AVX2 that is the whole of fastText's usual 100 columns.
constexpr int kLine = 16;   // Floats in a cache line.

template <int Lanes>
using Floats = typename VectorOf<float, 4 * Lanes>::type;

template <int Lanes>
PYAAN_INLINE Floats<Lanes> read(const float* from) {
  Floats<Lanes> v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}

template <class V>
PYAAN_INLINE void write(float* to, V v) {
  __builtin_memcpy(to, &v, sizeof v);
}

template <int Width>
PYAAN_INLINE void prefetch(const float* row) {
  for (int column = 0; column < Width; column += kLine) __builtin_prefetch(row + column);
  if (Width > kLine && Width % kLine) __builtin_prefetch(row + Width - 1);
}

// A panel is Count vectors of Lanes floats. The last one starts at `last`, and so may overlap the one before:
// both then compute the same values for the columns that they share.
template <int Lanes, int Count>
struct Sum {
  static void run(int64_t last, const float* table, int64_t stride, const int32_t* rows, int64_t count,
                  float* out) {
    constexpr int kAhead = Lanes * Count > 2 * kLine ? 8 : 32;
    Floats<Lanes> sums[Count] = {};
    for (int64_t i = 0; i < kAhead && i < count; ++i) prefetch<Lanes * Count>(table + rows[i] * stride);
    for (int64_t i = 0; i < count; ++i) {
      if (i + kAhead < count) prefetch<Lanes * Count>(table + rows[i + kAhead] * stride);
      const float* row = table + rows[i] * stride;
      for (int v = 0; v < Count; ++v) sums[v] += read<Lanes>(row + (v + 1 < Count ? v * Lanes : last));
    }
    for (int v = 0; v < Count; ++v) write(out + (v + 1 < Count ? v * Lanes : last), sums[v]);
  }
};

template <int Lanes, int Count>
struct Add {
  static void run(int64_t last, float* table, int64_t stride, const int32_t* rows, int64_t count,
                  const float* gain, int32_t first_gain, const float* step) {
    Floats<Lanes> steps[Count];
    for (int v = 0; v < Count; ++v) steps[v] = read<Lanes>(step + (v + 1 < Count ? v * Lanes : last));
    for (int64_t i = 0; i < count; ++i) {
      float* row = table + rows[i] * stride;
      const float factor = gain[max(rows[i], first_gain)];
      const Floats<Lanes> tail = read<Lanes>(row + last) + factor * steps[Count - 1];
      for (int v = 0; v + 1 < Count; ++v)
        write(row + v * Lanes, read<Lanes>(row + v * Lanes) + factor * steps[v]);
      write(row + last, tail);
    }
  }
};

// Runs the kernel that covers `width` columns exactly.
template <template <int, int> class Kernel, int Lanes = kLanes<float>, int Count = 1, class... Arguments>
PYAAN_INLINE void run_panel(int64_t width, Arguments... arguments) {
  if constexpr (Lanes > 2 && Count == 1) {
    if (width < Lanes) return run_panel<Kernel, Lanes / 2>(width, arguments...);
  }
  if constexpr (Count < (Lanes == kLanes<float> ? kPanel : 2)) {
    if (width > Lanes * Count) return run_panel<Kernel, Lanes, Count + 1>(width, arguments...);
  }
  Kernel<Lanes, Count>::run(width - Lanes, arguments...);
}

void sum(const float* table, int64_t stride, const int32_t* rows, int64_t count, float* out) {
  constexpr int64_t kWidest = kPanel * kLanes<float>, kWholeLines = kWidest / kLine * kLine;
  for (int64_t first = 0, width; first < stride; first += width) {
    width = stride - first <= kWidest ? stride - first : kWholeLines;
    run_panel<Sum>(width, table + first, stride, rows, count, out + first);
  }
}

void add(float* table, int64_t stride, const int32_t* rows, int64_t count, const float* gain,
         int32_t first_gain, const float* step) {
  if (stride <= kPanel * kLanes<float>)
    return run_panel<Add>(stride, table, stride, rows, count, gain, first_gain, step);
  const auto moves = [&](int64_t first) {
    if (first + kLine > stride) return true;
    uint64_t pairs[kLine / 2], bits = 0;
    __builtin_memcpy(pairs, step + first, sizeof pairs);
    for (const uint64_t pair : pairs) bits |= pair;
    return (bits & 0x7FFFFFFF7FFFFFFF) != 0;  // Whatever the signs.
  };
  // With hundreds of labels, most have no error: update only the runs of cache lines that move.
  for (int64_t first = 0; first < stride;) {
    if (!moves(first)) {
      first += kLine;
      continue;
    }
    int64_t end = min(first + kLine, stride);
    while (end < stride && min(end + kLine, stride) - first <= kPanel * kLanes<float> && moves(end)) {
      end = min(end + kLine, stride);
    }
    run_panel<Add>(end - first, table + first, stride, rows, count, gain, first_gain, step + first);
    first = end;
  }
}

}  // namespace

const RowKernels row_kernels = {sum, add};

}  // namespace pyaan::PYAAN_ISA
