// Adam on single rows of a table.
#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace pyaan {

// step_size is the learning rate times sqrt(1 - beta2^t) / (1 - beta1^t).
struct AdamStep {
  double step_size, beta1, beta2, eps;
};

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
