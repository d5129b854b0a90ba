// A sparse matrix times a tall dense one: most of the time that word vectors take.
#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace pyaan {

// Dense widths are multiples of this, which is a whole number of vectors on every instruction set.
constexpr int64_t kSparseProductWidthStep = 16;

struct SparseProductKernels {
  // product[r] = the sum of values[e] * dense[columns[e]] over e in [offsets[r], offsets[r + 1]).
  void (*multiply)(const int64_t* offsets, int64_t rows, const int32_t* columns, const float* values,
                   const float* dense, int64_t width, float* product);
};

PYAAN_DECLARE_KERNELS(SparseProductKernels, sparse_product_kernels)

}  // namespace pyaan
