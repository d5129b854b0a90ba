#include "cuda/reverse_gradient.h"
#include "torch/cuda_support.h"
#include "torch/reverse_gradient.h"

namespace pyaan::ops::gpu {
namespace {

template <class T>
struct ReversalOnGpu : GpuOp {
  void run(const Reversal& call) const {
    cuda::reverse_gradient(stream, input<T>(call.grad), call.grad.numel(), T(call.strength),
                           input<T>(call.factor), output<T>(call.reversed));
  }
};

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(pyaan, CUDA, m) {
  m.impl("reverse_gradient_backward", TORCH_BOX(&reverse_gradient_backward<ReversalOnGpu>));
}

}  // namespace pyaan::ops::gpu
