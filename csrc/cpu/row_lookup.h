// From keys to table rows. It is bound by cache misses, so its structures are as small as they can be.
#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace pyaan {

// 32 consecutive keys: which of them have a row, and how many earlier keys do.
struct KeyGroup {
  uint32_t present, before;
};

struct RowLookupKernels {
  // Overwrites the keys with the rows of those that have one, and returns their number. `rows` lists the
  // rows in key order.
  int64_t (*find)(const KeyGroup* groups, const int32_t* rows, int32_t* keys, int64_t count);
  // Keeps the first of each row, returns their number, and sums their idf_squared. The others go to
  // `repeats`. `seen` has a bit per table row, all clear before and after.
  int64_t (*drop_repeats)(int32_t* rows, int64_t count, int32_t* repeats, uint8_t* seen,
                          const float* idf_squared, float* total_idf_squared);
};

PYAAN_DECLARE_KERNELS(RowLookupKernels, row_lookup_kernels)

}  // namespace pyaan
