#include "torch/cpu_support.h"
#include "torch/sparse_adam.h"
#include "torch/sparse_adam_passes.h"

namespace pyaan::ops {
namespace {

void run(const AdamUpdate& call) {
  check_ids("sparse_adam", "rows", call.rows, 0, call.V);
  if (call.D == 0) return;
  with_precision("sparse_adam", call.table, [&](auto zero) {
    using T = decltype(zero);
    sparse_adam_step<T>({call.step_size, call.beta1, call.beta2, call.eps},
                        {output<T>(call.table), output<T>(call.mean), output<T>(call.variance), call.D},
                        group_rows(input<int64_t>(call.rows), call.N, call.V), input<T>(call.values),
                        torch_workers());
  });
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(pyaan, CPU, m) { m.impl("sparse_adam", TORCH_BOX(&sparse_adam<run>)); }

}  // namespace pyaan::ops
