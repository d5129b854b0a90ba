// Only the gradient is special, and pyaan/ops supplies that. torch's own copy serves every device.
#include "torch/checks.h"

namespace pyaan::ops {
namespace {

Tensor reverse_gradient(Tensor values, Tensor strength) {
  const Arguments args("reverse_gradient", values);
  args.floats("strength", strength, {});
  const ScalarType dtype = values.scalar_type();
  args.require(dtype == ScalarType::Float || dtype == ScalarType::Double,
               "expected float32 or float64 values, got ", dtype);
  return torch::stable::clone(values.is_contiguous() ? values : torch::stable::contiguous(values));
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(pyaan, CompositeExplicitAutograd, m) {
  m.impl("reverse_gradient", TORCH_BOX(&reverse_gradient));
}

}  // namespace pyaan::ops
