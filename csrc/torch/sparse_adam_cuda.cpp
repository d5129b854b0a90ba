#include "cuda/sparse_adam.h"
#include "torch/cuda_support.h"
#include "torch/sparse_adam.h"

namespace pyaan::ops::gpu {
namespace {

template <class T>
struct AdamOnGpu : GpuOp {
  void run(const AdamUpdate& call) const {
    cuda::check_ids(stream, input<int64_t>(call.rows), call.N, 0, call.V);
    const int64_t count = std::min(call.N, call.V);
    const Tensor rows = scratch(call.rows, {count}), merged = scratch(call.table, {count, call.D});
    RowGroups groups(stream, call.rows, rows);
    const cuda::SparseAdam<T> adam{call.state<T>(), input<T>(call.step_size), call.beta1, call.beta2,
                                   call.eps};
    adam.merge(stream, input<T>(call.values), groups.into<T>(merged));
    adam.update(stream, input<int64_t>(rows), count, input<T>(merged));
  }
};

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(pyaan, CUDA, m) { m.impl("sparse_adam", TORCH_BOX(&sparse_adam<AdamOnGpu>)); }

}  // namespace pyaan::ops::gpu
