// A row is handled in panels of as many vectors as fit in registers, so that each float of the table is
// touched once and the sum or step never goes through memory.
#include "cpu/rows.h"

#include "cpu/simd.h"

namespace pyaan::PYAAN_ISA {
namespace {

// In vectors. With AVX2, 13 are the whole of fastText's usual 100 columns; with AVX-512, 16 are the 256 of
// large language identifiers. A second pass over rows that are not in the cache costs a quarter more.
template <class T>
constexpr int kPanel = sizeof(T) != sizeof(float) ? 4
                       : kVectorRegisters > 16    ? 16
                                                  : 13;
template <class T>
constexpr int kLine = 64 / sizeof(T);  // Values in a cache line.

// A panel is Count vectors of Lanes values. The last one starts at `last`, and so may overlap the one before:
// both then compute the same values for the columns that they share. weight(i) is that of rows[i].
template <class T, int Lanes, int Count>
struct Sum {
  static PYAAN_INLINE void prefetch(const T* row) {
    constexpr int kWidth = Lanes * Count;
    for (int column = 0; column < kWidth; column += kLine<T>) __builtin_prefetch(row + column);
    if (kWidth > kLine<T> && kWidth % kLine<T>) __builtin_prefetch(row + kWidth - 1);
  }

  template <class Weight>
  static void run(int64_t last, const T* table, int64_t stride, const int32_t* rows, int64_t count,
                  Weight weight, T* out) {
    constexpr int kAhead = Lanes * Count > 2 * kLine<T> ? 8 : 32;
    Vec<T, Lanes> sums[Count] = {};
    for (int64_t i = 0; i < kAhead && i < count; ++i) prefetch(table + rows[i] * stride);
    for (int64_t i = 0; i < count; ++i) {
      if (i + kAhead < count) prefetch(table + rows[i + kAhead] * stride);
      const T* row = table + rows[i] * stride;
      for (int v = 0; v < Count; ++v)
        sums[v] += weight(i) * load<T, Lanes>(row + (v + 1 < Count ? v * Lanes : last));
    }
    for (int v = 0; v < Count; ++v) store(out + (v + 1 < Count ? v * Lanes : last), sums[v]);
  }
};

template <class T, int Lanes, int Count>
struct Add {
  template <class Weight>
  static void run(int64_t last, T* table, int64_t stride, const int32_t* rows, int64_t count, Weight weight,
                  const T* step) {
    Vec<T, Lanes> steps[Count];
    for (int v = 0; v < Count; ++v) steps[v] = load<T, Lanes>(step + (v + 1 < Count ? v * Lanes : last));
    for (int64_t i = 0; i < count; ++i) {
      T* row = table + rows[i] * stride;
      const T factor = weight(i);
      const Vec<T, Lanes> tail = load<T, Lanes>(row + last) + factor * steps[Count - 1];
      for (int v = 0; v + 1 < Count; ++v)
        store(row + v * Lanes, load<T, Lanes>(row + v * Lanes) + factor * steps[v]);
      store(row + last, tail);
    }
  }
};

// Runs the kernel that covers `width` columns exactly.
template <template <class, int, int> class Kernel, class T, int Lanes = kLanes<T>, int Count = 1,
          class... Arguments>
PYAAN_INLINE void run_panel(int64_t width, Arguments... arguments) {
  if constexpr (Lanes > 1 && Count == 1) {
    if (width < Lanes) return run_panel<Kernel, T, Lanes / 2>(width, arguments...);
  }
  if constexpr (Count < (Lanes == kLanes<T> ? kPanel<T> : 2)) {
    if (width > Lanes * Count) return run_panel<Kernel, T, Lanes, Count + 1>(width, arguments...);
  }
  Kernel<T, Lanes, Count>::run(width - Lanes, arguments...);
}

// A row of one short vector is so little work that the loads overlap by themselves, if the additions do not
// wait for each other.
template <class Row, class T>
void sum_narrow(const T* table, const int32_t* rows, int64_t count, T* out) {
  const auto row = [&](int64_t i) {
    Row values;
    __builtin_memcpy(&values, table + rows[i] * int64_t(sizeof(Row) / sizeof(T)), sizeof values);
    return values;
  };
  Row a{}, b{}, c{}, d{};
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) a += row(i), b += row(i + 1), c += row(i + 2), d += row(i + 3);
  for (; i < count; ++i) a += row(i);
  a += b + (c + d);
  __builtin_memcpy(out, &a, sizeof a);
}

template <class T>
void sum(const T* table, int64_t stride, const int32_t* rows, int64_t count, const T* weights, T* out) {
  if (!weights && stride == 1) return sum_narrow<T>(table, rows, count, out);
  if (!weights && stride == 2) return sum_narrow<Vec<T, 2>>(table, rows, count, out);
  if constexpr (kLanes<T> >= 4) {
    if (!weights && stride == 4) return sum_narrow<Vec<T, 4>>(table, rows, count, out);
  }
  constexpr int64_t kWidest = kPanel<T> * kLanes<T>, kWholeLines = kWidest / kLine<T> * kLine<T>;
  for (int64_t first = 0, width; first < stride; first += width) {
    width = stride - first <= kWidest ? stride - first : kWholeLines;
    const auto run = [&](auto weight) {
      run_panel<Sum, T>(width, table + first, stride, rows, count, weight, out + first);
    };
    weights ? run([=](int64_t i) { return weights[i]; }) : run([](int64_t) { return T(1); });
  }
}

template <class T, class Weight>
PYAAN_INLINE void add_weighted(T* table, int64_t stride, const int32_t* rows, int64_t count, Weight weight,
                               const T* step) {
  constexpr int64_t kWidest = kPanel<T> * kLanes<T>;
  if (stride <= kWidest) return run_panel<Add, T>(stride, table, stride, rows, count, weight, step);
  const auto moves = [&](int64_t first) {
    if (first + kLine<T> > stride) return true;
    uint64_t words[8], bits = 0;
    __builtin_memcpy(words, step + first, sizeof words);
    for (const uint64_t word : words) bits |= word;
    return (bits & (sizeof(T) == 4 ? 0x7FFFFFFF7FFFFFFF : INT64_MAX)) != 0;  // Whatever the signs.
  };
  // With hundreds of labels, most have no error: update only the runs of cache lines that move.
  for (int64_t first = 0; first < stride;) {
    if (!moves(first)) {
      first += kLine<T>;
      continue;
    }
    int64_t end = min(first + kLine<T>, stride);
    while (end < stride && min(end + kLine<T>, stride) - first <= kWidest && moves(end)) {
      end = min(end + kLine<T>, stride);
    }
    run_panel<Add, T>(end - first, table + first, stride, rows, count, weight, step + first);
    first = end;
  }
}

template <class T>
void add(T* table, int64_t stride, const int32_t* rows, int64_t count, const T* weights, const T* step) {
  add_weighted(table, stride, rows, count, [=](int64_t i) { return weights[i]; }, step);
}

template <class T>
void add_by_idf_squared(T* table, int64_t stride, const int32_t* rows, int64_t count, const T* idf_squared,
                        int32_t first_idf_squared, const T* step) {
  add_weighted(
      table, stride, rows, count, [=](int64_t i) { return idf_squared[max(rows[i], first_idf_squared)]; },
      step);
}

template <class T>
void shorten(T* rows, int64_t stride, int64_t count, T longest) {
  for (T* row = rows; row < rows + count * stride; row += stride) {
    Vec<T> squares{};
    for (int64_t d = 0; d < stride; d += kLanes<T>) squares += load(row + d) * load(row + d);
    if (const T square = sum_lanes(squares); square > longest * longest) {
      const T factor = longest / T(__builtin_sqrt(square));
      for (int64_t d = 0; d < stride; ++d) row[d] *= factor;
    }
  }
}

// Without their signs, floats are in the order of their bits, and NaN comes last.
template <class T, class Bits>
void magnitudes(const T* rows, int64_t stride, int64_t count, T* out) {
  for (int64_t i = 0; i < count; ++i) {
    Bits largest = 0;
    for (int64_t d = 0; d < stride; ++d) {
      Bits bits;
      __builtin_memcpy(&bits, rows + i * stride + d, sizeof bits);
      largest = max(largest, bits & ~Bits(0) >> 1);
    }
    __builtin_memcpy(out + i, &largest, sizeof largest);
  }
}

template <class T, class Bits>
constexpr RowKernels<T> kKernels = {sum<T>, add<T>, add_by_idf_squared<T>, shorten<T>, magnitudes<T, Bits>};

}  // namespace

const ByType<RowKernels> row_kernels = {kKernels<float, uint32_t>, kKernels<double, uint64_t>};

}  // namespace pyaan::PYAAN_ISA
