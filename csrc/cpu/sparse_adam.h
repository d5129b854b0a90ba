// Adam on single rows of a table.
#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace pyaan {

struct AdamStep {
  double step_size, beta1, beta2, eps;
};

// For step t, from 1.
static inline AdamStep adam_step(double lr, int64_t t, double beta1, double beta2, double eps) {
  const double correction = __builtin_sqrt(1 - __builtin_pow(beta2, t)) / (1 - __builtin_pow(beta1, t));
  return {lr * correction, beta1, beta2, eps};
}

template <class T>
struct AdamTable {
  T *values, *mean, *variance;  // each [rows, width]
  int64_t width;
};

template <class T>
struct AdamKernels {
  // Does nothing if `grad` is all zeros.
  void (*update_row)(const AdamStep& step, const T* grad, int64_t width, T* row, T* mean, T* variance);
};

PYAAN_DECLARE_KERNELS(ByType<AdamKernels>, adam_kernels)

}  // namespace pyaan
