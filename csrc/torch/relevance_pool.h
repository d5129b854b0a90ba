// relevance_pool's checks and outputs, for any device. schemas.cpp describes the tensors.
#pragma once

#include <tuple>

#include "torch/checks.h"

namespace pyaan::ops {

struct PoolInputs {
  Tensor sentences, relevance, offsets;
  double eps;
  int64_t S = 0, H = 0, B = 0;

  void check(const Arguments& args) {
    args.floats("sentences", sentences, {kAnySize, kAnySize});
    S = sentences.size(0), H = sentences.size(1), B = args.offsets(offsets);
    args.floats("relevance", relevance, {S});
    args.require(eps >= 0, "eps must not be negative, got ", eps);
  }
};

struct PoolForward : PoolInputs {
  Tensor pooled;
};

struct PoolBackward : PoolInputs {
  Tensor grad_pooled, pooled;
  Tensor grad_sentences, grad_relevance;
};

template <template <class> class Device>
Tensor relevance_pool(Tensor sentences, Tensor relevance, Tensor offsets, double eps) {
  const Arguments args("relevance_pool", sentences);
  PoolInputs in{sentences, relevance, offsets, eps};
  in.check(args);
  const PoolForward call{in, args.empty({in.B, in.H})};
  args.run<Device>(call);
  return call.pooled;
}

template <template <class> class Device>
std::tuple<Tensor, Tensor> relevance_pool_backward(Tensor grad_pooled, Tensor sentences, Tensor relevance,
                                                   Tensor offsets, Tensor pooled, double eps) {
  const Arguments args("relevance_pool_backward", sentences);
  PoolInputs in{sentences, relevance, offsets, eps};
  in.check(args);
  args.floats("grad_pooled", grad_pooled, {in.B, in.H});
  args.floats("pooled", pooled, {in.B, in.H});
  const PoolBackward call{in, grad_pooled, pooled, args.empty({in.S, in.H}), args.empty({in.S})};
  args.run<Device>(call);
  return {call.grad_sentences, call.grad_relevance};
}

}  // namespace pyaan::ops
