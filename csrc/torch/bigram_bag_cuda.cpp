#include "cuda/bigram_bag.h"
#include "torch/bigram_bag.h"
#include "torch/cuda_support.h"

namespace pyaan::ops::gpu {
namespace {

template <class T>
struct BagOnGpu : GpuOp {
  void run(const BagForward& call) const {
    cuda::bag_forward(stream, call.bag<T>(), call.texts, segments(call, call.tokens.numel()), call.words,
                      call.result<T>());
  }

  void run(const BagBackward& call) const {
    const cuda::GroupedRows grouped = cuda::group_features(
        stream, input<int64_t>(call.rows), segments(call, call.F / call.per_token), call.per_token, call.V);
    cuda::bag_backward(stream, call.bag<T>(), call.gradient<T>(), grouped.groups,
                       {output<int64_t>(call.grad_rows), call.count},
                       table_gradient<T>(call.grad_table, call.sparse),
                       table_gradient<T>(call.grad_gates, call.sparse));
  }

  static cuda::Segments segments(const BagInputs& in, int64_t tokens) {
    return {input<int64_t>(in.offsets), in.B, tokens};
  }
};

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(pyaan, CUDA, m) {
  m.impl("bigram_bag", TORCH_BOX(&bigram_bag<BagOnGpu>));
  m.impl("bigram_bag_backward", TORCH_BOX(&bigram_bag_backward<BagOnGpu>));
}

}  // namespace pyaan::ops::gpu
