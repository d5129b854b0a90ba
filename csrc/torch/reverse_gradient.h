// Gradient reversal's backward pass, for any device. Going forward it is a view, which pyaan/ops makes.
#pragma once

#include "torch/checks.h"

namespace pyaan::ops {

struct Reversal {
  Tensor grad;
  double strength;
  OptionalTensor factor;
  Tensor reversed;
};

template <template <class> class Device>
Tensor reverse_gradient_backward(Tensor grad, double strength, OptionalTensor factor) {
  const Arguments args("reverse_gradient_backward", grad);
  args.floats("the strength", factor, {});
  const Reversal call{as_contiguous(grad), strength, factor,
                      allocate(grad, grad.sizes(), grad.scalar_type())};
  args.run<Device>(call);
  return call.reversed;
}

}  // namespace pyaan::ops
