// Sums of chosen rows of a table, and steps on them: nearly all the time of SCBow and of word vectors.
#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace pyaan {

// Floats from one row to the next, for rows of `width`: 2, or a multiple of 4. The padding stays zero.
static inline int64_t row_stride(int64_t width) { return width <= 2 ? 2 : (width + 3) / 4 * 4; }

// A row may be chosen more than once. The result depends only on the rows and their order.
template <class T>
struct RowKernels {
  // out[0, stride) = the sum of weights[i] * table[rows[i]]. Null weights are all 1.
  void (*sum)(const T* table, int64_t stride, const int32_t* rows, int64_t count, const T* weights, T* out);
  // table[rows[i]] += weights[i] * step. Columns where the step is zero may be skipped.
  void (*add)(T* table, int64_t stride, const int32_t* rows, int64_t count, const T* weights, const T* step);
  // The same with the weights idf_squared[max(rows[i], first_idf_squared)]. Where the rows up to some point
  // all have the same idf_squared, passing that point spares a cache miss for each.
  void (*add_by_idf_squared)(T* table, int64_t stride, const int32_t* rows, int64_t count,
                             const T* idf_squared, int32_t first_idf_squared, const T* step);
  // Scales down those of `count` neighbouring rows that are longer. The stride must be padded().
  void (*shorten)(T* rows, int64_t stride, int64_t count, T longest);
  // The largest absolute value in each of `count` neighbouring rows, or NaN if it has one. For any stride.
  void (*magnitudes)(const T* rows, int64_t stride, int64_t count, T* out);
};

PYAAN_DECLARE_KERNELS(ByType<RowKernels>, row_kernels)

}  // namespace pyaan
