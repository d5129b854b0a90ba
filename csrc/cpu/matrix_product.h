// A register-tiled matrix product for tall, narrow shapes. Weights are packed once per call of an op,
// and the other operand is a block of rows that is still in cache from being gathered.
// A "padded" row has a stride that is a multiple of 16 values.
#pragma once

#include <cstdint>

#include "cpu/by_type.h"
#include "cpu/isa.h"

namespace pyaan {

// Element (i, j) is data[i * row_stride + j * column_stride].
template <class T>
struct MatrixView {
  const T* data;
  int64_t row_stride, column_stride;
};

template <class T>
struct ProductKernels {
  // The number of elements that pack() writes.
  int64_t (*packed_size)(int64_t depth, int64_t columns);
  void (*pack)(MatrixView<T> right, int64_t depth, int64_t columns, T* packed);
  // out [rows, columns] = left [rows, depth] @ right. out has padded rows.
  void (*multiply)(MatrixView<T> left, const T* packed, int64_t rows, int64_t depth, int64_t columns, T* out,
                   int64_t out_stride);
  // out += left @ right, where right and out are padded rows of the same stride.
  void (*accumulate)(MatrixView<T> left, const T* right, int64_t rows, int64_t depth, int64_t columns, T* out,
                     int64_t stride);
};

PYAAN_DECLARE_KERNELS(ByType<ProductKernels>, product_kernels)

}  // namespace pyaan
