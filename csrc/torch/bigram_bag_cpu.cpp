#include "torch/bigram_bag.h"
#include "torch/bigram_bag_passes.h"
#include "torch/cpu_support.h"

namespace pyaan::ops {
namespace {

template <class T>
struct BagOnCpu : CpuOp {
  void run(const BagForward& call) const {
    check_offsets(call.offsets, call.tokens.numel(), "tokens");
    check_ids("tokens", call.tokens, 0, call.words);
    if (!bag_forward(call.bag<T>(), call.texts, call.result<T>(), cpu_workers())) {
      fail(op, "bucket_rows has a value outside [-1, ", call.V, ")");
    }
  }

  void run(const BagBackward& call) const {
    check_offsets(call.offsets, call.F / call.per_token, "tokens");
    std::vector<int64_t> offsets(input<int64_t>(call.offsets), input<int64_t>(call.offsets) + call.B + 1);
    for (int64_t& offset : offsets) offset *= call.per_token;
    check_ids("rows", call.rows, -1, call.V);
    const RowGroups groups = group_rows(input<int64_t>(call.rows), call.F, call.V);
    if (call.sparse) list_rows(groups, call.grad_rows.numel(), output<int64_t>(call.grad_rows));
    const auto gradient_in = [&](const Tensor& values) {
      return TableGradient<T>{output<T>(values), values.size(0), values.size(1), call.sparse};
    };
    bag_backward(call.bag<T>(), call.gradient<T>(), groups, offsets.data(), call.B,
                 gradient_in(call.grad_table), gradient_in(call.grad_gates), cpu_workers());
  }
};

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(pyaan, CPU, m) {
  m.impl("bigram_bag", TORCH_BOX(&bigram_bag<BagOnCpu>));
  m.impl("bigram_bag_backward", TORCH_BOX(&bigram_bag_backward<BagOnCpu>));
}

}  // namespace pyaan::ops
