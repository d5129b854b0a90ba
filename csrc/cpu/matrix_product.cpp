#include "cpu/matrix_product.h"

#include "cpu/simd.h"

namespace pyaan::PYAAN_ISA {
namespace {

// A tile's sums fill three quarters of the registers, which leaves room for one row of the right operand.
constexpr int kTileRows = 6, kTileVectors = kVectorRegisters / 8;

template <class T>
constexpr int64_t kPanelWidth = kTileVectors * kLanes<T>;

// out [rows, Vectors] (+)= left @ one panel of the right operand.
template <class T, int Vectors, bool Accumulate>
void multiply_panel(MatrixView<T> left, const T* panel, int64_t panel_stride, int64_t rows, int64_t depth,
                    T* out, int64_t out_stride) {
  for (int64_t first = 0; first < rows; first += kTileRows) {
    const T* from[kTileRows];
    Vec<T> sums[kTileRows][Vectors];
#pragma GCC unroll 8
    for (int i = 0; i < kTileRows; ++i) {
      // A short last tile repeats its last row, which costs less than a kernel for every height.
      from[i] = left.data + min(first + i, rows - 1) * left.row_stride;
#pragma GCC unroll 8
      for (int j = 0; j < Vectors; ++j) sums[i][j] = Vec<T>{};
    }
    const T* right = panel;
#pragma GCC unroll 2
    for (int64_t k = 0, at = 0; k < depth; ++k, at += left.column_stride, right += panel_stride) {
#pragma GCC unroll 8
      for (int i = 0; i < kTileRows; ++i) {
        const Vec<T> factor = splat(from[i][at]);
#pragma GCC unroll 8
        for (int j = 0; j < Vectors; ++j) sums[i][j] += factor * load(right + j * kLanes<T>);
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < kTileRows; ++i) {
      if (first + i >= rows) break;
#pragma GCC unroll 8
      for (int j = 0; j < Vectors; ++j) {
        T* to = out + (first + i) * out_stride + j * kLanes<T>;
        store(to, Accumulate ? load(to) + sums[i][j] : sums[i][j]);
      }
    }
  }
}

// Runs the narrowest kernel that covers `columns`, or a whole panel.
template <class T, bool Accumulate, int Vectors = kTileVectors, class... Arguments>
PYAAN_INLINE void multiply_columns(int64_t columns, Arguments... arguments) {
  if constexpr (Vectors > 1) {
    if (columns <= (Vectors - 1) * kLanes<T>) {
      return multiply_columns<T, Accumulate, Vectors - 1>(columns, arguments...);
    }
  }
  multiply_panel<T, Vectors, Accumulate>(arguments...);
}

template <class T>
int64_t packed_size(int64_t depth, int64_t columns) {
  return (columns + kPanelWidth<T> - 1) / kPanelWidth<T> * kPanelWidth<T> * depth;
}

template <class T>
void pack(MatrixView<T> right, int64_t depth, int64_t columns, T* packed) {
  for (int64_t first = 0; first < columns; first += kPanelWidth<T>) {
    const int64_t count = min(kPanelWidth<T>, columns - first);
    for (int64_t k = 0; k < depth; ++k, packed += kPanelWidth<T>) {
      const T* from = right.data + k * right.row_stride + first * right.column_stride;
      for (int j = 0; j < kTileVectors; ++j) store(packed + j * kLanes<T>, Vec<T>{});
      for (int64_t j = 0; j < count; ++j) packed[j] = from[j * right.column_stride];
    }
  }
}

template <class T>
void multiply(MatrixView<T> left, const T* packed, int64_t rows, int64_t depth, int64_t columns, T* out,
              int64_t out_stride) {
  for (int64_t at = 0; at < columns; at += kPanelWidth<T>) {
    multiply_columns<T, false>(columns - at, left, packed + at * depth, kPanelWidth<T>, rows, depth, out + at,
                               out_stride);
  }
}

template <class T>
void accumulate(MatrixView<T> left, const T* right, int64_t rows, int64_t depth, int64_t columns, T* out,
                int64_t stride) {
  for (int64_t at = 0; at < columns; at += kPanelWidth<T>) {
    multiply_columns<T, true>(columns - at, left, right + at, stride, rows, depth, out + at, stride);
  }
}

template <class T>
constexpr ProductKernels<T> kKernels = {packed_size<T>, pack<T>, multiply<T>, accumulate<T>};

}  // namespace

const ByType<ProductKernels> product_kernels = {kKernels<float>, kKernels<double>};

}  // namespace pyaan::PYAAN_ISA
