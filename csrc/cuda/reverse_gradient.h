#pragma once

#include "cuda/stream.h"

namespace pyaan::cuda {

// reversed = -strength * factor * grad. The factor is on the device, or null.
template <class T>
void reverse_gradient(const Stream& stream, const T* grad, int64_t count, T strength, const T* factor,
                      T* reversed);

}  // namespace pyaan::cuda
