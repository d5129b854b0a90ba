#include "cuda/reduce.cuh"
#include "cuda/runs.cuh"
#include "cuda/sparse_adam.h"

namespace pyaan::cuda {
namespace {

template <class T, int N>
struct GivenValues {
  const T* values;
  int64_t width;

  __device__ Pack<T, N> operator()(int64_t entry, int64_t column) const {
    return Pack<T, N>::load(values + entry * width + column);
  }
};

// One group per row, within a warp, so that a shuffle tells whether the row has any gradient.
template <class T, int N>
PYAAN_KERNEL update_rows(SparseAdam<T> op, Layout layout, const int64_t* rows, int64_t count,
                         const T* merged) {
  const int64_t entry = layout.row();
  const int64_t first_column = layout.lane() * N, stride = layout.lanes * N;
  int nonzero = 0;
  for (int64_t column = first_column; entry < count && column < op.width; column += stride) {
    const auto grad = Pack<T, N>::load(merged + entry * op.width + column);
    for (int i = 0; i < N; ++i) nonzero |= grad[i] != 0;
  }
  if (sum_over_lanes(nonzero, layout.lanes) == 0) return;

  const T step_size = *op.step_size, eps = op.eps;
  const T beta1 = op.beta1, beta2 = op.beta2, rate1 = 1 - op.beta1, rate2 = 1 - op.beta2;
  for (int64_t column = first_column; column < op.width; column += stride) {
    const int64_t at = rows[entry] * op.width + column;
    const auto grad = Pack<T, N>::load(merged + entry * op.width + column);
    const auto mean = Pack<T, N>::load(op.mean + at) * beta1 + grad * rate1;
    const auto variance = Pack<T, N>::load(op.variance + at) * beta2 + grad * grad * rate2;
    auto weights = Pack<T, N>::load(op.values + at);
    for (int i = 0; i < N; ++i) weights[i] -= step_size * mean[i] / (sqrt(variance[i]) + eps);
    mean.store(op.mean + at);
    variance.store(op.variance + at);
    weights.store(op.values + at);
  }
}

}  // namespace

template <class T>
void SparseAdam<T>::merge(Stream stream, const T* values, RunSums<T> merged) const {
  const int64_t width = this->width;
  with_pack_size<T>(width, {values}, [&](auto pack) {
    constexpr int N = pack.value;
    sum_runs<N>("sparse_adam", stream, width, GivenValues<T, N>{values, width}, merged);
  });
}

template <class T>
void SparseAdam<T>::update(Stream stream, const int64_t* rows, int64_t count, const T* merged) const {
  with_pack_size<T>(this->width, {this->values, this->mean, this->variance}, [&](auto pack) {
    constexpr int N = pack.value;
    const Layout layout = Layout::within_warps(this->width / N);
    launch("sparse_adam", update_rows<T, N>, layout.groups_for(count), stream, *this, layout, rows, count,
           merged);
  });
}

template struct SparseAdam<float>;
template struct SparseAdam<double>;

}  // namespace pyaan::cuda
