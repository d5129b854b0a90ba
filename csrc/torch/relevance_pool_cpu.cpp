#include "cpu/relevance_pool.h"
#include "torch/cpu_support.h"
#include "torch/relevance_pool.h"

namespace pyaan::ops {
namespace {

template <class T>
struct PoolOnCpu : CpuOp {
  void run(const PoolForward& call) const {
    T* pooled = output<T>(call.pooled);
    for_documents(call, [&](const RatedSentences<T>& document, int64_t b, int64_t) {
      kernels.forward(document, pooled + b * call.H);
    });
  }

  void run(const PoolBackward& call) const {
    const T *pooled = input<T>(call.pooled), *grad_pooled = input<T>(call.grad_pooled);
    T *grad_sentences = output<T>(call.grad_sentences), *grad_relevance = output<T>(call.grad_relevance);
    for_documents(call, [&](const RatedSentences<T>& document, int64_t b, int64_t first) {
      kernels.backward(document, pooled + b * call.H, grad_pooled + b * call.H,
                       grad_sentences + first * call.H, grad_relevance + first);
    });
  }

  // Calls visit(document, its index, its first sentence). Each thread owns a run of documents.
  template <class Visit>
  void for_documents(const PoolInputs& in, Visit visit) const {
    check_offsets(in.offsets, in.S, "sentences");
    const int64_t* offsets = input<int64_t>(in.offsets);
    const T *sentences = input<T>(in.sentences), *relevance = input<T>(in.relevance);
    const Workers workers = cpu_workers();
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

  const PoolKernels<T>& kernels = pool_kernels().of<T>();
};

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(pyaan, CPU, m) {
  m.impl("relevance_pool", TORCH_BOX(&relevance_pool<PoolOnCpu>));
  m.impl("relevance_pool_backward", TORCH_BOX(&relevance_pool_backward<PoolOnCpu>));
}

}  // namespace pyaan::ops
