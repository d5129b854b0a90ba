#include "cuda/bigram_bag.h"
#include "torch/bigram_bag.h"
#include "torch/cuda_support.h"

namespace pyaan::ops::gpu {
namespace {

template <class T>
struct BagOnGpu : GpuOp {
  void run(const BagForward& call) const {
    const cuda::Ragged texts{call.texts.tokens, call.texts.offsets, call.tokens.numel(), call.B, 0,
                             call.words};
    cuda::check_ragged(stream, texts, nullptr);
    cuda::bag_forward(stream, call.bag<T>(), call.texts, call.result<T>());
  }

  void run(const BagBackward& call) const {
    const cuda::Ragged texts{
        input<int64_t>(call.rows), input<int64_t>(call.offsets), call.F, call.B, -1, call.V};
    const Tensor text_of = find_segments(stream, call.rows, texts);
    RowGroups groups(stream, call.rows, call.sparse ? OptionalTensor(call.grad_rows) : std::nullopt);
    const cuda::BagBackward<T> pass{call.bag<T>(), call.gradient<T>(), input<int64_t>(call.rows),
                                    input<int64_t>(text_of)};
    if (call.want_table) pass.table_gradient(stream, groups.into<T>(call.grad_table));
    if (call.want_gates) pass.gate_gradient(stream, groups.into<T>(call.grad_gates));
  }
};

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(pyaan, CUDA, m) {
  m.impl("bigram_bag", TORCH_BOX(&bigram_bag<BagOnGpu>));
  m.impl("bigram_bag_backward", TORCH_BOX(&bigram_bag_backward<BagOnGpu>));
}

}  // namespace pyaan::ops::gpu
