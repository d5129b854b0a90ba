// Winograd's minimal filtering F(4, 3), as in Lavin and Gray (2016): four outputs of a window of three from
// six products instead of twelve. With the six rows of a tile's inputs d and the three rows of a filter g,
//
//     outputs = A' ((G g) * (B' d))
//
// Each kernel applies one of those small matrices, or its transpose, to rows of `width` values.
#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace pyaan {

constexpr int kTileOutputs = 4, kTilePoints = 6;

template <class T>
struct WinogradKernels {
  using Transform = void (*)(const T* const* from, T* const* to, int64_t width);

  Transform inputs, filters, outputs;
  // The transposes. Neighbouring tiles share inputs, so grad_inputs adds to its destination.
  Transform grad_inputs, grad_filters, grad_outputs;
};

PYAAN_DECLARE_KERNELS(ByType<WinogradKernels>, winograd_kernels)

}  // namespace pyaan
