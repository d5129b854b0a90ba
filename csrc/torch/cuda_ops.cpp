// The CUDA bindings of every op but sentence_conv.
#ifdef PYAAN_WITH_CUDA

#include "cuda/bigram_bag.h"
#include "cuda/relevance_pool.h"
#include "cuda/reverse_gradient.h"
#include "cuda/sparse_adam.h"
#include "torch/bigram_bag.h"
#include "torch/cuda_support.h"
#include "torch/relevance_pool.h"
#include "torch/reverse_gradient.h"
#include "torch/sparse_adam.h"

namespace pyaan::ops::gpu {
namespace {

template <class T>
cuda::RelevancePool<T> checked_pool(cuda::Stream stream, const PoolInputs& in) {
  cuda::check_offsets(stream, input<int64_t>(in.offsets), in.B, in.S);
  return {input<T>(in.sentences), input<T>(in.relevance), input<int64_t>(in.offsets), in.B, in.H, T(in.eps)};
}

void pool_forward(const PoolForward& call) {
  on_device("relevance_pool", call.sentences, [&](auto zero, cuda::Stream stream) {
    using T = decltype(zero);
    checked_pool<T>(stream, call).forward(stream, output<T>(call.pooled));
  });
}

void pool_backward(const PoolBackward& call) {
  on_device("relevance_pool_backward", call.sentences, [&](auto zero, cuda::Stream stream) {
    using T = decltype(zero);
    checked_pool<T>(stream, call)
        .backward(stream, input<T>(call.grad_pooled), input<T>(call.pooled), output<T>(call.grad_sentences),
                  output<T>(call.grad_relevance));
  });
}

template <class T>
cuda::BigramBag<T> bag_of(const BagInputs& in) {
  return {input<T>(in.table), input<T>(in.gates), input<T>(in.weights), in.D, in.G};
}

void bag_forward(const BagForward& call) {
  on_device("bigram_bag", call.table, [&](auto zero, cuda::Stream stream) {
    using T = decltype(zero);
    const cuda::BagFeatures features{input<int64_t>(call.tokens),
                                     input<int64_t>(call.offsets),
                                     input<int32_t>(call.word_hashes),
                                     input<int32_t>(call.bucket_rows),
                                     call.B,
                                     call.buckets,
                                     call.V,
                                     call.normalize};
    cuda::check_offsets(stream, features.offsets, call.B, call.T);
    cuda::check_ids(stream, features.tokens, call.T, 0, call.words);
    bag_of<T>(call).forward(stream, features, output<T>(call.plain), output<T>(call.gated),
                            output<int64_t>(call.rows), output<T>(call.scales));
  });
}

void bag_backward(const BagBackward& call) {
  on_device("bigram_bag_backward", call.table, [&](auto zero, cuda::Stream stream) {
    using T = decltype(zero);
    cuda::check_ids(stream, input<int64_t>(call.rows), call.F, -1, call.V);
    const Tensor text_of = find_segments(stream, call.offsets, call.F);
    const RowGroups groups(stream, call.rows, call.sparse ? OptionalTensor(call.grad_rows) : std::nullopt);
    const cuda::BagUpstream<T> upstream{input<int64_t>(call.rows), input<int64_t>(text_of),
                                        input<T>(call.scales), input<T>(call.grad_plain),
                                        input<T>(call.grad_gated)};
    if (call.want_table) {
      bag_of<T>(call).table_gradient(stream, upstream, groups.runs(), output<T>(zeroed(call.grad_table)),
                                     output<T>(groups.carries_for(call.grad_table)));
    }
    if (call.want_gates) {
      bag_of<T>(call).gate_gradient(stream, upstream, groups.runs(), output<T>(zeroed(call.grad_gates)),
                                    output<T>(groups.carries_for(call.grad_gates)));
    }
  });
}

void reverse(const Reversal& call) {
  on_device("reverse_gradient", call.values, [&](auto zero, cuda::Stream stream) {
    using T = decltype(zero);
    cuda::reverse_gradient(stream, input<T>(call.values), call.values.numel(),
                           call.backward ? input<T>(call.strength) : nullptr, output<T>(call.result));
  });
}

void adam_update(const AdamUpdate& call) {
  on_device("sparse_adam", call.table, [&](auto zero, cuda::Stream stream) {
    using T = decltype(zero);
    cuda::check_ids(stream, input<int64_t>(call.rows), call.N, 0, call.V);
    const int64_t count = std::min(call.N, call.V);
    const Tensor rows = scratch(call.rows, {count}), merged = zeroed(scratch(call.table, {count, call.D}));
    const RowGroups groups(stream, call.rows, rows);
    const cuda::SparseAdam<T> adam{output<T>(call.table),
                                   output<T>(call.mean),
                                   output<T>(call.variance),
                                   call.D,
                                   call.step_size,
                                   call.beta1,
                                   call.beta2,
                                   call.eps};
    adam.merge(stream, groups.runs(), input<T>(call.values), output<T>(merged),
               output<T>(groups.carries_for(merged)));
    adam.update(stream, input<int64_t>(rows), count, input<T>(merged));
  });
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(pyaan, CUDA, m) {
  m.impl("relevance_pool", TORCH_BOX(&relevance_pool<pool_forward>));
  m.impl("relevance_pool_backward", TORCH_BOX(&relevance_pool_backward<pool_backward>));
  m.impl("bigram_bag", TORCH_BOX(&bigram_bag<bag_forward>));
  m.impl("bigram_bag_backward", TORCH_BOX(&bigram_bag_backward<bag_backward>));
  m.impl("reverse_gradient", TORCH_BOX((&reverse_gradient<reverse, false>)));
  m.impl("reverse_gradient_backward", TORCH_BOX((&reverse_gradient<reverse, true>)));
  m.impl("sparse_adam", TORCH_BOX(&sparse_adam<adam_update>));
}

}  // namespace pyaan::ops::gpu

#endif
