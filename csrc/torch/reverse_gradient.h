// reverse_gradient's checks and outputs, for any device.
#pragma once

#include "torch/checks.h"

namespace pyaan::ops {

// result = values on the way forward, and -strength * values on the way back.
struct Reversal {
  Tensor values, strength;
  bool backward;
  Tensor result;
};

template <void (*Run)(const Reversal&), bool Backward>
Tensor reverse_gradient(Tensor values, Tensor strength) {
  const Arguments args("reverse_gradient", values);
  args.floats("strength", strength, {});
  if (!values.is_contiguous()) values = torch::stable::contiguous(values);
  const Reversal call{values, strength, Backward,
                      torch::stable::new_empty(values, values.sizes(), values.scalar_type())};
  Run(call);
  return call.result;
}

}  // namespace pyaan::ops
