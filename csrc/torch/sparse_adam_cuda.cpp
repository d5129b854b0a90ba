#include "cuda/sparse_adam.h"
#include "torch/cuda_support.h"
#include "torch/sparse_adam.h"

namespace pyaan::ops::gpu {
namespace {

template <class T>
struct AdamOnGpu : GpuOp {
  void run(const AdamUpdate& call) const {
    const cuda::SparseAdam<T> adam{call.state<T>(), call.V, call.rates()};
    const int64_t* rows = input<int64_t>(call.rows);
    if (call.merged || !rows) return adam.update(stream, rows, call.N, input<T>(call.values));
    adam.merge_and_update(stream, rows, call.N, input<T>(call.values));
  }
};

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(pyaan, CUDA, m) { m.impl("sparse_adam", TORCH_BOX(&sparse_adam<AdamOnGpu>)); }

}  // namespace pyaan::ops::gpu
