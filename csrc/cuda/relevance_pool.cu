#include "cuda/checks.cuh"
#include "cuda/reduce.cuh"
#include "cuda/relevance_pool.h"

namespace pyaan::cuda {
namespace {

template <class T>
__device__ T inverse_or_zero(T mass) {
  return mass == 0 ? 0 : 1 / mass;
}

// One block per document. Every thread carries the mass beside its columns, so one pass over the
// sentences gives both parts of the quotient.
template <class T, int N>
PYAAN_KERNEL pool(RelevancePool<T> op, Layout layout, T* pooled) {
  using Weighted = Pair<Pack<T, N>, T>;
  const int64_t document = blockIdx.x;
  const Span own = checked_segment(op.documents, document);
  if (document == op.documents.count) return;
  reduce_columns<N>(
      op.width, layout,
      [&](int64_t column) {
        return sum_terms(own.begin + layout.group(), own.end, layout.groups, [&](int64_t sentence) {
          const T weight = op.relevance[sentence];
          return Weighted{Pack<T, N>::load(op.sentences + sentence * op.width + column) * weight, weight};
        });
      },
      [&](int64_t column, Weighted total) {
        const T inverse = inverse_or_zero(total.second + op.eps);
        (total.first * inverse).store(pooled + document * op.width + column);
      });
}

// One block per document and one group per sentence. Groups lie within warps, so a shuffle sums the
// relevance's gradient, and each warp sums the mass for itself: there is no barrier.
template <class T, int N>
PYAAN_KERNEL pool_backward(RelevancePool<T> op, Layout layout, const T* grad_pooled, const T* pooled,
                           T* grad_sentences, T* grad_relevance) {
  const int64_t document = blockIdx.x;
  const auto [begin, end] = checked_segment(op.documents, document);
  T mass = 0;
  for (int64_t sentence = begin + threadIdx.x % kWarpSize; sentence < end; sentence += kWarpSize) {
    mass += op.relevance[sentence];
  }
  const T inverse = inverse_or_zero(sum_over_lanes(mass) + op.eps);

  for (int64_t first = begin; first < end; first += layout.groups) {
    const int64_t sentence = first + layout.group();
    T dot = 0;
    if (sentence < end) {
      const T share = op.relevance[sentence] * inverse;
      for (int64_t column = layout.lane() * N; column < op.width; column += layout.lanes * N) {
        const auto grad = Pack<T, N>::load(grad_pooled + document * op.width + column);
        const auto mean = Pack<T, N>::load(pooled + document * op.width + column);
        const auto own = Pack<T, N>::load(op.sentences + sentence * op.width + column);
        for (int i = 0; i < N; ++i) dot += grad[i] * (own[i] - mean[i]);
        (grad * share).store(grad_sentences + sentence * op.width + column);
      }
    }
    dot = sum_over_lanes(dot, layout.lanes);
    if (sentence < end && layout.lane() == 0) grad_relevance[sentence] = dot * inverse;
  }
}

}  // namespace

template <class T>
void RelevancePool<T>::forward(const Stream& stream, T* pooled) const {
  with_pack_size<T>(width, {sentences}, [&](auto pack) {
    constexpr int N = pack.value;
    launch("relevance_pool", pool<T, N>, {checks_of(documents), kBlockSize * sizeof(Pair<Pack<T, N>, T>)},
           stream, *this, Layout::for_packs(width / N), pooled);
  });
}

template <class T>
void RelevancePool<T>::backward(const Stream& stream, const T* grad_pooled, const T* pooled,
                                T* grad_sentences, T* grad_relevance) const {
  with_pack_size<T>(width, {sentences, grad_pooled, pooled}, [&](auto pack) {
    constexpr int N = pack.value;
    launch("relevance_pool_backward", pool_backward<T, N>, {checks_of(documents)}, stream, *this,
           Layout::within_warps(width / N), grad_pooled, pooled, grad_sentences, grad_relevance);
  });
}

template struct RelevancePool<float>;
template struct RelevancePool<double>;

}  // namespace pyaan::cuda
