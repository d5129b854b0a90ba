#include <numeric>

#include "torch/cpu_support.h"
#include "torch/sparse_adam.h"
#include "torch/sparse_adam_passes.h"

namespace pyaan::ops {
namespace {

template <class T>
struct AdamOnCpu : CpuOp {
  void run(const AdamUpdate& call) const {
    if (call.rows) check_ids("rows", *call.rows, 0, call.V);
    if (call.D == 0) return;
    std::vector<int64_t> every_row(call.rows ? 0 : call.V);
    std::iota(every_row.begin(), every_row.end(), 0);
    const int64_t* rows = call.rows ? input<int64_t>(call.rows) : every_row.data();
    sparse_adam_step(call.rates(), call.state<T>(), group_rows(rows, call.N, call.V), input<T>(call.values),
                     cpu_workers());
  }
};

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(pyaan, CPU, m) { m.impl("sparse_adam", TORCH_BOX(&sparse_adam<AdamOnCpu>)); }

}  // namespace pyaan::ops
