// Rows are short and of any length, so a loop over one would end in a mispredicted branch, and with it the
// loads of the next rows. They are therefore taken in runs of kRun entries, whatever those belong to.
#include "cpu/sparse_rows.h"

#include "base/layout.h"
#include "cpu/simd.h"

namespace pyaan::PYAAN_ISA {
namespace {

using V = Vec<float>;
constexpr int kWidth = kLanes<float>;
constexpr int64_t kRun = 16, kRowsAtOnce = 256;
// With more, looking each entry's label up is quicker than comparing it with all of them.
constexpr int64_t kMostCompared = 16;

// Up to kRowsAtOnce rows, by kind: in their own order the two would alternate at random, which no branch
// bears.
struct SortedRows {
  int32_t full[kRowsAtOnce + 1], partial[kRowsAtOnce + 1];
  uint32_t full_starts[kRowsAtOnce + 1], partial_starts[kRowsAtOnce + 1], partial_sizes[kRowsAtOnce + 1];
  int64_t full_count, partial_count;

  PYAAN_INLINE SortedRows(const SparseTable& table, const int32_t* rows, int64_t count) {
    const auto full_size = uint32_t(table.classes < kWidth ? -1 : table.classes);
    count = min(count, kRowsAtOnce);
    for (int64_t i = 0; i < count; ++i) __builtin_prefetch(table.starts + rows[i]);
    int64_t fulls = 0;
    for (int64_t i = 0; i < count; ++i) {
      const int32_t row = full[fulls] = partial[i - fulls] = rows[i];
      const uint32_t first = full_starts[fulls] = partial_starts[i - fulls] = table.starts[row];
      const uint32_t size = partial_sizes[i - fulls] = table.starts[row + 1] - first;
      fulls += size == full_size;
    }
    full_count = fulls, partial_count = count - fulls;
  }

  PYAAN_INLINE void prefetch_partial(const SparseTable& table) const {
    for (int64_t i = 0; i < partial_count; ++i) {
      const uint32_t first = partial_starts[i], last = first + kRun - 1;
      __builtin_prefetch(table.labels + first), __builtin_prefetch(table.labels + last);
      __builtin_prefetch(table.weights + first), __builtin_prefetch(table.weights + last);
    }
  }

  // Calls visit(row, its first entry, their number).
  template <class Visit>
  PYAAN_INLINE void for_each_partial(Visit visit) const {
    for (int64_t i = 0; i < partial_count; ++i) visit(partial[i], partial_starts[i], partial_sizes[i]);
  }
};

// of_label += scale * the sum of the full rows, in the columns from `first` on.
template <int Vectors>
PYAAN_INLINE void sum_columns(const SparseTable& table, const uint32_t* starts, int64_t count, int64_t first,
                              V scale, float* of_label) {
  V sums[Vectors] = {};
  for (int64_t i = 0; i < count; ++i) {
    for (int v = 0; v < Vectors; ++v) sums[v] += load(table.weights + starts[i] + first + v * kWidth);
  }
  for (int v = 0; v < Vectors; ++v)
    store(of_label + first + v * kWidth, load(of_label + first + v * kWidth) + scale * sums[v]);
}

// There are at least kWidth labels.
void sum_full(const SparseTable& table, const uint32_t* starts, int64_t count, float scale, float* of_label) {
  int64_t first = 0;
  for (; first + 4 * kWidth <= table.classes; first += 4 * kWidth)
    sum_columns<4>(table, starts, count, first, splat(scale), of_label);
  for (; first + kWidth <= table.classes; first += kWidth)
    sum_columns<1>(table, starts, count, first, splat(scale), of_label);
  V of_rest;  // The last vector overlaps the one before.
  for (int lane = 0; lane < kWidth; ++lane) of_rest[lane] = table.classes - kWidth + lane < first ? 0 : scale;
  sum_columns<1>(table, starts, count, table.classes - kWidth, of_rest, of_label);
}

int64_t size(const SparseTable& table, const int32_t* rows, int64_t count) {
  int64_t total = 0;
  for (int64_t i = 0; i < count; ++i) total += table.starts[rows[i] + 1] - table.starts[rows[i]];
  return total;
}

// The rows' entries are first copied end to end.
void sum(const SparseTable& given, const int32_t* rows, int64_t count, float scale, float* of_label) {
  constexpr int64_t kRoom = 1024;
  const SparseTable table = given;
  int32_t labels[kRoom];
  float values[kRoom];
  int64_t copied = 0;
  const auto flush = [&] {
#pragma GCC unroll 8
    for (int64_t i = 0; i < copied; ++i) of_label[labels[i]] += values[i];
    copied = 0;
  };
  const auto copy = [&](int32_t, int64_t first, int64_t size) {
    if (first + size + kRun > table.reach || size + kRun > kRoom) {
      flush();
      for (int64_t at = first; at < first + size; ++at)
        of_label[table.labels[at]] += scale * table.weights[at];
      return;
    }
    if (copied + size + kRun > kRoom) flush();
    for (int64_t run = 0; run < size; run += kRun) {
      for (int64_t i = run; i < run + kRun; i += kWidth) {
        // The 0 keeps the compiler from making a call of memcpy out of this short loop.
        store(labels + copied + i, max(load(table.labels + first + i), Vec<int32_t>{}));
        store(values + copied + i, scale * load(table.weights + first + i));
      }
    }
    copied += size;
  };
  for (int64_t done = 0; done < count; done += kRowsAtOnce) {
    const SortedRows sorted(table, rows + done, count - done);
    sorted.prefetch_partial(table);
    if (sorted.full_count) sum_full(table, sorted.full_starts, sorted.full_count, scale, of_label);
    sorted.for_each_partial(copy);
  }
  flush();
}

int64_t drain(const SparseTable& table, const int32_t* rows, int64_t count, float* of_label, int32_t* labels,
              float* values) {
  int64_t listed = 0;
  for (int64_t i = 0; i < count; ++i) {
    for (uint32_t at = table.starts[rows[i]], end = table.starts[rows[i] + 1]; at < end; ++at) {
      const int32_t label = labels[listed] = table.labels[at];
      const float value = values[listed] = of_label[label];
      of_label[label] = 0;
      listed += value != 0;
    }
  }
  return listed;
}

void add(const SparseTable& given, const int32_t* rows, int64_t count, const float* idf_squared,
         const float* of_label, const int32_t* moved, int64_t moved_count) {
  const SparseTable table = given;
  float steps[kMostCompared];
  for (int64_t i = 0; i < min(moved_count, kMostCompared); ++i) steps[i] = of_label[moved[i]];
  Vec<int32_t> lanes;
  for (int lane = 0; lane < kWidth; ++lane) lanes[lane] = lane;
  for (int64_t i = 0; i < count; ++i) __builtin_prefetch(idf_squared + rows[i]);
  const auto add_partial = [&](int32_t row, int64_t first, int64_t size) {
    const int32_t* labels = table.labels + first;
    float *weights = table.weights + first, factor = idf_squared[row];
    if (moved_count > kMostCompared || first + size + kRun > table.reach) {
      for (int64_t i = 0; i < size; ++i) weights[i] += factor * of_label[labels[i]];
    } else {
      for (int64_t run = 0; run < size; run += kRun) {
        for (int64_t i = run; i < run + kRun; i += kWidth) {
          const Vec<int32_t> own = lanes < int32_t(size - i) ? load(labels + i) : lanes * 0 - 1;
          V step{};
          for (int64_t m = 0; m < moved_count; ++m) step = own == moved[m] ? splat(steps[m]) : step;
          store(weights + i, load(weights + i) + factor * step);
        }
      }
    }
  };
  for (int64_t done = 0; done < count; done += kRowsAtOnce) {
    const SortedRows sorted(table, rows + done, count - done);
    sorted.prefetch_partial(table);
    for (int64_t m = 0; m < moved_count; ++m) {
      float *column = table.weights + moved[m], step = of_label[moved[m]];
      for (int64_t i = 0; i < sorted.full_count; ++i)
        column[sorted.full_starts[i]] += idf_squared[sorted.full[i]] * step;
    }
    sorted.for_each_partial(add_partial);
  }
}

float highest(const float* values, int64_t count) {
  V tops = splat(-__builtin_inff());
  for (int64_t i = 0; i < count; i += kWidth) tops = max(tops, load(values + i));
  return max_lanes(tops);
}

float sum_exp(const float* values, int64_t count, float slope, float top) {
  V sums{};
  for (int64_t i = 0; i < count; i += kWidth)
    sums += exp(max(splat(-70.f), slope * (load(values + i) - top)));
  return sum_lanes(sums);
}

void exponentiate(float* values, int64_t count, float slope, float shift) {
  for (int64_t i = 0; i < count; i += kWidth)
    store(values + i, exp(max(splat(-70.f), min(V{}, slope * load(values + i) + shift))));
}

// A bit for each lane that is above the bar.
PYAAN_INLINE uint32_t lanes_above(V values, V bar) {
#if defined(__AVX512F__)
  return __builtin_ia32_cmpps512_mask(bar, values, 1, 0xFFFF, 4);  // Less than, in the current rounding.
#elif defined(__AVX2__)
  return __builtin_ia32_movmskps256((V)(values > bar));
#else
  uint32_t bits = 0;
  for (int lane = 0; lane < kWidth; ++lane) bits |= uint32_t(values[lane] > bar[lane]) << lane;
  return bits;
#endif
}

int64_t above(const float* values, int64_t count, float bar, int32_t* places) {
  int64_t found = 0;
  for (int64_t first = 0; first < count; first += 64) {
    uint64_t bits = 0;
    for (int64_t i = 0; i < min<int64_t>(64, count - first); i += kWidth)
      bits |= uint64_t(lanes_above(load(values + first + i), splat(bar))) << i;
    for (; bits; bits &= bits - 1) places[found++] = int32_t(first + __builtin_ctzll(bits));
  }
  return found;
}

// The values are dealt into kPadding groups, and the k-th highest of the groups' maxima is the bar.
float bar_for(const float* values, int64_t count, int64_t k) {
  float bar = -__builtin_inff();
  if (k > kPadding) return bar;
  V tops[kPadding / kWidth];
  for (V& top : tops) top = splat(bar);
  for (int64_t i = 0; i < count; i += kPadding) {
    for (int v = 0; v < kPadding / kWidth; ++v) tops[v] = max(tops[v], load(values + i + v * kWidth));
  }
  for (int group = 0; group < kPadding; ++group) {
    const float own = tops[group / kWidth][group % kWidth];
    int lower = 0;
    for (const V& top : tops) lower += __builtin_popcount(lanes_above(splat(own), top));
    bar = kPadding - lower >= k ? max(bar, own) : bar;
  }
  return bar;
}

}  // namespace

const SparseKernels sparse_kernels = {size, sum, drain, add, highest, sum_exp, exponentiate, above, bar_for};

}  // namespace pyaan::PYAAN_ISA
