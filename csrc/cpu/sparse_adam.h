// Adam on single rows of a table, and the sum of a row's repeated gradients.
#pragma once

#include <cstdint>

#include "cpu/by_type.h"
#include "cpu/isa.h"

namespace pyaan {

// step_size is the learning rate times sqrt(1 - beta2^t) / (1 - beta1^t).
struct AdamStep {
  double step_size, beta1, beta2, eps;
};

template <class T>
struct AdamKernels {
  // sum [width] = the rows `members` of values, added in that order.
  void (*sum_rows)(const T* values, int64_t width, const int32_t* members, int64_t count, T* sum);
  // Does nothing if `grad` is all zeros.
  void (*update_row)(const AdamStep& step, const T* grad, int64_t width, T* row, T* mean, T* variance);
};

PYAAN_DECLARE_KERNELS(ByType<AdamKernels>, adam_kernels)

}  // namespace pyaan
