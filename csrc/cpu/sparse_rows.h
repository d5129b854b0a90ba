// Rows that have weights for only a few labels each: their sums, steps on them, and sweeps over the scores.
#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace pyaan {

// Row r has the entries [starts[r], starts[r + 1]), by rising label.
struct SparseTable {
  const uint32_t* starts;
  const int32_t* labels;
  float* weights;
  int64_t classes;
  // Kernels work in whole vectors, and may read and rewrite any entry before this one.
  int64_t reach = 0;
};

// `of_label` has a value for each label. The sweeps read `values` up to padded(count).
struct SparseKernels {
  // The number of the rows' entries.
  int64_t (*size)(const SparseTable& table, const int32_t* rows, int64_t count);
  // of_label[label] += scale * weight, for each entry of the rows.
  void (*sum)(const SparseTable& table, const int32_t* rows, int64_t count, float scale, float* of_label);
  // Moves what sum() left in `of_label` into a list, and returns its length. Zeros are left out.
  int64_t (*drain)(const SparseTable& table, const int32_t* rows, int64_t count, float* of_label,
                   int32_t* labels, float* values);
  // weight += idf_squared[row] * of_label[label], for each entry of the rows. `moved` lists where that is not
  // 0.
  void (*add)(const SparseTable& table, const int32_t* rows, int64_t count, const float* idf_squared,
              const float* of_label, const int32_t* moved, int64_t moved_count);

  float (*highest)(const float* values, int64_t count);
  // The sum of exp(slope * (value - top)).
  float (*sum_exp)(const float* values, int64_t count, float slope, float top);
  // value = exp(slope * value + shift), at most 1.
  void (*exponentiate)(float* values, int64_t count, float slope, float shift);
  // Lists the places of the values above `bar`, and returns their number.
  int64_t (*above)(const float* values, int64_t count, float bar, int32_t* places);
  // A value that at least k of them reach, and usually not many more; -infinity if it finds none.
  float (*bar_for)(const float* values, int64_t count, int64_t k);
};

PYAAN_DECLARE_KERNELS(SparseKernels, sparse_kernels)

}  // namespace pyaan
