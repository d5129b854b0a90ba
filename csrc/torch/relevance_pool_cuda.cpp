#include "cuda/relevance_pool.h"
#include "torch/cuda_support.h"
#include "torch/relevance_pool.h"

namespace pyaan::ops::gpu {
namespace {

template <class T>
struct PoolOnGpu : GpuOp {
  void run(const PoolForward& call) const { pool_of(call).forward(stream, output<T>(call.pooled)); }

  void run(const PoolBackward& call) const {
    pool_of(call).backward(stream, input<T>(call.grad_pooled), input<T>(call.pooled),
                           output<T>(call.grad_sentences), output<T>(call.grad_relevance));
  }

  static cuda::RelevancePool<T> pool_of(const PoolInputs& in) {
    const cuda::Segments documents{input<int64_t>(in.offsets), in.B, in.S};
    return {input<T>(in.sentences), input<T>(in.relevance), documents, in.H, T(in.eps)};
  }
};

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(pyaan, CUDA, m) {
  m.impl("relevance_pool", TORCH_BOX(&relevance_pool<PoolOnGpu>));
  m.impl("relevance_pool_backward", TORCH_BOX(&relevance_pool_backward<PoolOnGpu>));
}

}  // namespace pyaan::ops::gpu
