#include "cuda/bigram_bag.h"
#include "torch/bigram_bag.h"
#include "torch/cuda_support.h"

namespace pyaan::ops::gpu {
namespace {

template <class T>
struct OnGpu : GpuOp {
  void run(const BagForward& call) const {
    cuda::check_offsets(stream, call.texts.offsets, call.B, call.tokens.numel());
    cuda::check_ids(stream, call.texts.tokens, call.tokens.numel(), 0, call.words);
    cuda::bag_forward(stream, call.bag<T>(), call.texts, call.result<T>());
  }

  void run(const BagBackward& call) const {
    cuda::check_ids(stream, input<int64_t>(call.rows), call.F, -1, call.V);
    const Tensor text_of = find_segments(stream, call.offsets, call.F);
    RowGroups groups(stream, call.rows, call.sparse ? OptionalTensor(call.grad_rows) : std::nullopt);
    const cuda::BagBackward<T> pass{call.bag<T>(), call.gradient<T>(), input<int64_t>(call.rows),
                                    input<int64_t>(text_of)};
    if (call.want_table) pass.table_gradient(stream, groups.into<T>(call.grad_table));
    if (call.want_gates) pass.gate_gradient(stream, groups.into<T>(call.grad_gates));
  }
};

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(pyaan, CUDA, m) {
  m.impl("bigram_bag", TORCH_BOX(&bigram_bag<OnGpu>));
  m.impl("bigram_bag_backward", TORCH_BOX(&bigram_bag_backward<OnGpu>));
}

}  // namespace pyaan::ops::gpu
