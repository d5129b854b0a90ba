#include "cpu/matrix_product.h"

#include "cpu/simd.h"

namespace pyaan::PYAAN_ISA {
namespace {

// A tile's sums fill three quarters of the registers, which leaves room for one row of the right operand.
constexpr int kTileRows = 6, kTileVectors = kVectorRegisters / 8;

// Covers `rows`, a multiple of Rows, with the widest tiles that fit the columns.
template <class T, bool Accumulate, int Rows, int Vectors>
void cover(MatrixView<T> left, PaddedRows<const T> right, int64_t rows, int64_t depth, int64_t columns,
           PaddedRows<T> out) {
  constexpr int kWidth = Vectors * kLanes<T>;
  for (; columns > kWidth - kLanes<T>; columns -= kWidth, right.data += kWidth, out.data += kWidth) {
    for (int64_t first = 0; first < rows; first += Rows) {
      const T *factors = left.data + first * left.row_stride, *row = right.data;
      Vec<T> sums[Rows][Vectors] = {};
#pragma GCC unroll 2
      for (int64_t k = depth; k > 0; --k, factors += left.column_stride, row += right.stride) {
#pragma GCC unroll 12
        for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 12
          for (int j = 0; j < Vectors; ++j)
            sums[i][j] += factors[i * left.row_stride] * load(row + j * kLanes<T>);
        }
      }
#pragma GCC unroll 12
      for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 12
        for (int j = 0; j < Vectors; ++j) {
          T* to = out.data + (first + i) * out.stride + j * kLanes<T>;
          store(to, Accumulate ? load(to) + sums[i][j] : sums[i][j]);
        }
      }
    }
  }
  if constexpr (Vectors > 1) {
    constexpr int kNarrower = Vectors > 4 ? Vectors / 2 : Vectors - 1;
    if (columns > 0) cover<T, Accumulate, Rows, kNarrower>(left, right, rows, depth, columns, out);
  }
}

// The rows left over go in lower tiles, which are wider so that their sums still hide each other's latency.
template <class T, bool Accumulate, int Rows = kTileRows, int Vectors = kTileVectors>
void multiply(MatrixView<T> left, PaddedRows<const T> right, int64_t rows, int64_t depth, int64_t columns,
              PaddedRows<T> out) {
  const int64_t whole = rows / Rows * Rows;
  if (whole) cover<T, Accumulate, Rows, Vectors>(left, right, whole, depth, columns, out);
  if constexpr (Rows > 1) {
    if (whole == rows) return;
    left.data += whole * left.row_stride;
    out.data += whole * out.stride;
    constexpr int kLower = Rows > 4 ? 4 : 1;
    multiply<T, Accumulate, kLower, 12 / kLower>(left, right, rows - whole, depth, columns, out);
  }
}

template <class T>
constexpr ProductKernels<T> kKernels = {multiply<T, false>, multiply<T, true>, kTileVectors* kLanes<T>};

}  // namespace

const ByType<ProductKernels> product_kernels = {kKernels<float>, kKernels<double>};

}  // namespace pyaan::PYAAN_ISA
