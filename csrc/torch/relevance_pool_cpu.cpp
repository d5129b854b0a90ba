#include "cpu/relevance_pool.h"
#include "torch/cpu_support.h"
#include "torch/relevance_pool.h"

namespace pyaan::ops {
namespace {

constexpr const char* kOp = "relevance_pool";

// Calls visit(document, its index, its first sentence). Each thread owns a run of documents.
template <class T, class Visit>
void for_documents(const PoolInputs& in, Visit visit) {
  check_offsets(kOp, in.offsets, in.S, "sentences");
  const int64_t* offsets = input<int64_t>(in.offsets);
  const T *sentences = input<T>(in.sentences), *relevance = input<T>(in.relevance);
  const Workers workers = torch_workers();
  const int parts = workers.parts_for(kLoadCost * in.S * in.H);
  workers.run(parts, [&](int part) {
    const Range mine = share_segments(offsets, in.B, part, parts);
    for (int64_t b = mine.begin; b < mine.end; ++b) {
      const int64_t first = offsets[b];
      visit(RatedSentences<T>{sentences + first * in.H, relevance + first, offsets[b + 1] - first, in.H,
                              T(in.eps)},
            b, first);
    }
  });
}

void forward(const PoolForward& call) {
  with_precision(kOp, call.sentences, [&](auto zero) {
    using T = decltype(zero);
    const PoolKernels<T>& kernels = pool_kernels().of<T>();
    T* pooled = output<T>(call.pooled);
    for_documents<T>(call, [&](const RatedSentences<T>& document, int64_t b, int64_t) {
      kernels.forward(document, pooled + b * call.H);
    });
  });
}

void backward(const PoolBackward& call) {
  with_precision(kOp, call.sentences, [&](auto zero) {
    using T = decltype(zero);
    const PoolKernels<T>& kernels = pool_kernels().of<T>();
    const T *pooled = input<T>(call.pooled), *grad_pooled = input<T>(call.grad_pooled);
    T *grad_sentences = output<T>(call.grad_sentences), *grad_relevance = output<T>(call.grad_relevance);
    for_documents<T>(call, [&](const RatedSentences<T>& document, int64_t b, int64_t first) {
      kernels.backward(document, pooled + b * call.H, grad_pooled + b * call.H,
                       grad_sentences + first * call.H, grad_relevance + first);
    });
  });
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(pyaan, CPU, m) {
  m.impl("relevance_pool", TORCH_BOX(&relevance_pool<forward>));
  m.impl("relevance_pool_backward", TORCH_BOX(&relevance_pool_backward<backward>));
}

}  // namespace pyaan::ops
