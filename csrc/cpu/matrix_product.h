// A register-tiled matrix product, for operands that are small enough to stay in the cache.
#pragma once

#include <cstdint>

#include "base/layout.h"
#include "cpu/isa.h"

namespace pyaan {

// Element (i, j) is data[i * row_stride + j * column_stride].
template <class T>
struct MatrixView {
  const T* data;
  int64_t row_stride, column_stride;
};

// A matrix whose rows are padded. The product reads and writes the padding too.
template <class T>
struct PaddedRows {
  T* data;
  int64_t stride;
};

template <class T>
struct ProductKernels {
  using Product = void (*)(MatrixView<T> left, PaddedRows<const T> right, int64_t rows, int64_t depth,
                           int64_t columns, PaddedRows<T> out);

  // out [rows, columns] = left [rows, depth] @ right [depth, columns], and out += the same.
  Product multiply, accumulate;
  // This many columns of `right` are read at a time, so a large one is fastest stored in such panels.
  int64_t panel_width;
};

PYAAN_DECLARE_KERNELS(ByType<ProductKernels>, product_kernels)

}  // namespace pyaan
