#include "torch/bigram_bag.h"
#include "torch/bigram_bag_passes.h"
#include "torch/cpu_support.h"

namespace pyaan::ops {
namespace {

constexpr const char* kOp = "bigram_bag";

template <class T>
BagTable<T> table_of(const BagInputs& in) {
  return {input<T>(in.table), input<T>(in.gates), input<T>(in.weights), in.D, in.G};
}

void forward(const BagForward& call) {
  check_offsets(kOp, call.offsets, call.T, "tokens");
  check_ids(kOp, "tokens", call.tokens, 0, call.words);
  const BagTexts texts{input<int64_t>(call.tokens),
                       input<int64_t>(call.offsets),
                       call.B,
                       input<int32_t>(call.word_hashes),
                       input<int32_t>(call.bucket_rows),
                       call.buckets,
                       call.V};
  with_precision(kOp, call.table, [&](auto zero) {
    using T = decltype(zero);
    const BagResult<T> result{output<T>(call.plain), output<T>(call.gated), output<int64_t>(call.rows),
                              output<T>(call.scales)};
    if (!bag_forward(table_of<T>(call), texts, call.normalize, result, torch_workers())) {
      fail(kOp, "bucket_rows has a value outside [-1, ", call.V, ")");
    }
  });
}

void backward(const BagBackward& call) {
  check_offsets(kOp, call.offsets, call.F, "features");
  check_ids(kOp, "rows", call.rows, -1, call.V);
  const RowGroups groups = group_rows(input<int64_t>(call.rows), call.F, call.V);
  if (call.sparse) list_rows(groups, call.grad_rows.numel(), output<int64_t>(call.grad_rows));
  with_precision(kOp, call.table, [&](auto zero) {
    using T = decltype(zero);
    const auto gradient_in = [&](const Tensor& values) {
      return TableGradient<T>{output<T>(values), values.size(0), values.size(1), call.sparse};
    };
    bag_backward<T>(table_of<T>(call),
                    {input<T>(call.grad_plain), input<T>(call.grad_gated), input<T>(call.scales)}, groups,
                    input<int64_t>(call.offsets), call.B, gradient_in(call.grad_table),
                    gradient_in(call.grad_gates), torch_workers());
  });
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(pyaan, CPU, m) {
  m.impl("bigram_bag", TORCH_BOX(&bigram_bag<forward>));
  m.impl("bigram_bag_backward", TORCH_BOX(&bigram_bag_backward<backward>));
}

}  // namespace pyaan::ops
