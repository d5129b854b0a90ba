// Gradient reversal's backward pass.
#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace pyaan {

template <class T>
struct ReversalKernels {
  // reversed = -strength * grad
  void (*backward)(const T* grad, int64_t count, T strength, T* reversed);
};

PYAAN_DECLARE_KERNELS(ByType<ReversalKernels>, reversal_kernels)

}  // namespace pyaan
