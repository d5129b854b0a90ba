#include "torch/cpu_support.h"
#include "torch/sparse_adam.h"
#include "torch/sparse_adam_passes.h"

namespace pyaan::ops {
namespace {

template <class T>
struct AdamOnCpu : CpuOp {
  void run(const AdamUpdate& call) const {
    check_ids("rows", call.rows, 0, call.V);
    if (call.D == 0) return;
    const AdamStep step{*input<T>(call.step_size), call.beta1, call.beta2, call.eps};
    sparse_adam_step(step, call.state<T>(), group_rows(input<int64_t>(call.rows), call.N, call.V),
                     input<T>(call.values), cpu_workers());
  }
};

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(pyaan, CPU, m) { m.impl("sparse_adam", TORCH_BOX(&sparse_adam<AdamOnCpu>)); }

}  // namespace pyaan::ops
