// Sums of table rows and their SGD update: nearly all of SCBow's time.
#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace pyaan {

// Floats from one row to the next, for rows of `width`: 2, or a multiple of 4. The padding stays zero.
static inline int64_t row_stride(int64_t width) { return width <= 2 ? 2 : (width + 3) / 4 * 4; }

struct RowKernels {
  // out[0, stride) = the sum of the rows.
  void (*sum)(const float* table, int64_t stride, const int32_t* rows, int64_t count, float* out);
  // table[row] += gain[max(row, first_gain)] * step, for each row. Where the rows up to some point all have
  // the
  // same gain, passing that point spares a cache miss for each. Columns where the step is zero may be
  // skipped.
  void (*add)(float* table, int64_t stride, const int32_t* rows, int64_t count, const float* gain,
              int32_t first_gain, const float* step);
};

PYAAN_DECLARE_KERNELS(RowKernels, row_kernels)

}  // namespace pyaan
