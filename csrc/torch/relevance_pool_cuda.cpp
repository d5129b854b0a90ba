#include "cuda/relevance_pool.h"
#include "torch/cuda_support.h"
#include "torch/relevance_pool.h"

namespace pyaan::ops::gpu {
namespace {

template <class T>
struct PoolOnGpu : GpuOp {
  void run(const PoolForward& call) const { checked(call).forward(stream, output<T>(call.pooled)); }

  void run(const PoolBackward& call) const {
    checked(call).backward(stream, input<T>(call.grad_pooled), input<T>(call.pooled),
                           output<T>(call.grad_sentences), output<T>(call.grad_relevance));
  }

  cuda::RelevancePool<T> checked(const PoolInputs& in) const {
    cuda::check_offsets(stream, input<int64_t>(in.offsets), in.B, in.S);
    return {
        input<T>(in.sentences), input<T>(in.relevance), input<int64_t>(in.offsets), in.B, in.H, T(in.eps)};
  }
};

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(pyaan, CUDA, m) {
  m.impl("relevance_pool", TORCH_BOX(&relevance_pool<PoolOnGpu>));
  m.impl("relevance_pool_backward", TORCH_BOX(&relevance_pool_backward<PoolOnGpu>));
}

}  // namespace pyaan::ops::gpu
