#include "cpu/winograd.h"

#include "cpu/columns.h"

namespace pyaan::PYAAN_ISA {
namespace {

// The interpolation points are 0, 1, -1, 2, -2 and infinity.
// clang-format off
struct Inputs {
  static constexpr int kRows = 6, kColumns = 6;
  static constexpr double kValues[6][6] = {{4,  0, -5,  0, 1, 0},
                                           {0, -4, -4,  1, 1, 0},
                                           {0,  4, -4, -1, 1, 0},
                                           {0, -2, -1,  2, 1, 0},
                                           {0,  2, -1, -2, 1, 0},
                                           {0,  4,  0, -5, 0, 1}};
};

struct Filters {
  static constexpr int kRows = 6, kColumns = 3;
  static constexpr double kValues[6][3] = {{ 1. / 4,         0,       0},
                                           {-1. / 6,   -1. / 6, -1. / 6},
                                           {-1. / 6,    1. / 6, -1. / 6},
                                           { 1. / 24,  1. / 12,  1. / 6},
                                           { 1. / 24, -1. / 12,  1. / 6},
                                           {       0,        0,       1}};
};

struct Outputs {
  static constexpr int kRows = 4, kColumns = 6;
  static constexpr double kValues[4][6] = {{1, 1,  1, 1,  1, 0},
                                           {0, 1, -1, 2, -2, 0},
                                           {0, 1,  1, 4,  4, 0},
                                           {0, 1, -1, 8, -8, 1}};
};
// clang-format on

// Unrolled, so that the matrix's zeros and ones cost nothing.
template <class T, class Matrix, bool Transposed, bool Add = false>
void transform(const T* const* from, T* const* to, int64_t width) {
  constexpr int kFrom = Transposed ? Matrix::kRows : Matrix::kColumns;
  constexpr int kTo = Transposed ? Matrix::kColumns : Matrix::kRows;
  for_columns<T>(width, [=](auto at) PYAAN_LAMBDA {
    Vec<T> values[kFrom];
#pragma GCC unroll 6
    for (int j = 0; j < kFrom; ++j) values[j] = at.load(from[j]);
#pragma GCC unroll 6
    for (int i = 0; i < kTo; ++i) {
      Vec<T> sum = Add ? at.load(to[i]) : -Vec<T>{};  // -0 + x is always x, so the compiler drops it
#pragma GCC unroll 6
      for (int j = 0; j < kFrom; ++j) {
        const T factor = T(Transposed ? Matrix::kValues[j][i] : Matrix::kValues[i][j]);
        if (factor != 0) sum += factor * values[j];
      }
      at.store(to[i], sum);
    }
  });
}

template <class T>
constexpr WinogradKernels<T> kKernels = {transform<T, Inputs, false>,  transform<T, Filters, false>,
                                         transform<T, Outputs, false>, transform<T, Inputs, true, true>,
                                         transform<T, Filters, true>,  transform<T, Outputs, true>};

}  // namespace

const ByType<WinogradKernels> winograd_kernels = {kKernels<float>, kKernels<double>};

}  // namespace pyaan::PYAAN_ISA
