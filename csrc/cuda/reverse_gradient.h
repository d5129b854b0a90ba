#pragma once

#include <cstdint>

#include "cuda/stream.h"

namespace pyaan::cuda {

// to = -*strength * from, or a plain copy if strength is null, as in the forward pass.
template <class T>
void reverse_gradient(Stream stream, const T* from, int64_t count, const T* strength, T* to);

}  // namespace pyaan::cuda
