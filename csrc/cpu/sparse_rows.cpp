// The loops over entries are scalar, since gathers and scatters are no faster. The sweeps are vectorised.
#include "cpu/sparse_rows.h"

#include "base/layout.h"
#include "cpu/simd.h"

namespace pyaan::PYAAN_ISA {
namespace {

using V = Vec<float>;
constexpr int kWidth = kLanes<float>;
constexpr int64_t kRowsAhead = 8;

// Calls visit(row, its labels, its weights, their number) for each row, having asked for its memory early.
template <class Visit>
PYAAN_INLINE void for_each_row(const SparseTable& table, const int32_t* rows, int64_t count, Visit visit) {
  const auto [starts, labels, weights, classes] = table;
  for (int64_t i = 0; i < count; ++i) __builtin_prefetch(starts + rows[i]);
  for (int64_t i = -kRowsAhead; i < count; ++i) {
    if (i + kRowsAhead < count) {
      const uint32_t first = starts[rows[i + kRowsAhead]], end = starts[rows[i + kRowsAhead] + 1];
      if (end - first == classes) {
        prefetch_row(weights + first, classes);
      } else {
        for (uint32_t line = 0; line < 3; ++line) {
          __builtin_prefetch(labels + min(first + 16 * line, end));
          __builtin_prefetch(weights + min(first + 16 * line, end));
        }
      }
    }
    if (i < 0) continue;
    const uint32_t first = starts[rows[i]];
    visit(rows[i], labels + first, weights + first, int64_t(starts[rows[i] + 1] - first));
  }
}

PYAAN_INLINE void add_scaled(float* to, const float* from, int64_t count, float factor) {
  int64_t i = 0;
  for (; i + kWidth <= count; i += kWidth) store(to + i, load(to + i) + factor * load(from + i));
  for (; i < count; ++i) to[i] += factor * from[i];
}

int64_t size(const SparseTable& table, const int32_t* rows, int64_t count) {
  int64_t total = 0;
  for (int64_t i = 0; i < count; ++i) total += table.starts[rows[i] + 1] - table.starts[rows[i]];
  return total;
}

void sum(const SparseTable& table, const int32_t* rows, int64_t count, float scale, float* of_label) {
  for_each_row(table, rows, count, [&](int32_t, const int32_t* labels, const float* weights, int64_t size) {
    if (size == table.classes) return add_scaled(of_label, weights, size, scale);
    for (int64_t i = 0; i < size; ++i) of_label[labels[i]] += scale * weights[i];
  });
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

void add(const SparseTable& table, const int32_t* rows, int64_t count, const float* gain,
         const float* of_label, const int32_t* moved, int64_t moved_count) {
  for (int64_t i = 0; i < count; ++i) __builtin_prefetch(gain + rows[i]);
  for_each_row(table, rows, count, [&](int32_t row, const int32_t* labels, float* weights, int64_t size) {
    const float factor = gain[row];
    if (size < table.classes) {
      for (int64_t i = 0; i < size; ++i) weights[i] += factor * of_label[labels[i]];
    } else if (moved_count * kWidth < size) {
      for (int64_t i = 0; i < moved_count; ++i) weights[moved[i]] += factor * of_label[moved[i]];
    } else {
      add_scaled(weights, of_label, size, factor);
    }
  });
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
