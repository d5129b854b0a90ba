
#include "cuda/checks.cuh"
#include "cuda/row_sums.cuh"
#include "cuda/sparse_adam.h"

namespace pyaan::cuda {
namespace {

PYAAN_KERNEL list_uses(const int64_t* rows, int64_t count, int64_t table_rows, RowUse* uses) {
  const int64_t index = thread_index();
  if (index < count) uses[index] = {int32_t(checked_id(rows[index], 0, table_rows)), int32_t(index)};
}

template <class T, int N>
struct Merge {
  const T* gradients;
  int64_t width;
  T* merged;

  __device__ Pack<T, N> term(int64_t entry, int64_t column) const {
    return Pack<T, N>::load(gradients + entry * width + column);
  }

  template <class Sum>
  __device__ void finish(int64_t place, int64_t, int64_t column, Sum sum) const {
    sum(column).store(merged + place * width + column);
  }
};

// One group per row, within a warp, so that a shuffle tells whether the row has any gradient.
template <class T, int N>
PYAAN_KERNEL update_rows(SparseAdam<T> op, Layout layout, const int64_t* rows, int64_t count,
                         const T* gradients) {
  const int64_t entry = layout.row();
  const int64_t row = entry < count && rows ? checked_id(rows[entry], 0, op.table_rows) : entry;
  const int64_t first_column = layout.lane() * N, stride = layout.lanes * N;
  int nonzero = 0;
  for (int64_t column = first_column; entry < count && column < op.width; column += stride) {
    const auto grad = Pack<T, N>::load(gradients + entry * op.width + column);
    for (int i = 0; i < N; ++i) nonzero |= grad[i] != 0;
  }
  if (sum_over_lanes(nonzero, layout.lanes) == 0) return;

  const T step_size = op.step.step_size, eps = op.step.eps, beta1 = op.step.beta1, beta2 = op.step.beta2;
  const T rate1 = 1 - op.step.beta1, rate2 = 1 - op.step.beta2;
  for (int64_t column = first_column; column < op.width; column += stride) {
    const int64_t at = row * op.width + column;
    const auto grad = Pack<T, N>::load(gradients + entry * op.width + column);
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
void SparseAdam<T>::merge_and_update(const Stream& stream, const int64_t* rows, int64_t count,
                                     const T* gradients) const {
  const int64_t width = this->width, distinct = std::min(count, table_rows);
  const Scratch<RowUse> uses = stream.scratch<RowUse>(count);
  launch("sparse_adam", list_uses, threads_for(count), stream, rows, count, table_rows, uses.get());
  const GroupedRows grouped(stream, uses, count, table_rows);
  const Scratch<int64_t> listed = stream.scratch<int64_t>(distinct);
  const Scratch<T> merged = stream.scratch<T>(distinct * width);
  with_pack_size<T>(width, {gradients}, [&](auto pack) {
    constexpr int N = pack.value;
    sum_rows<N>("sparse_adam", stream, grouped.groups, {listed.get(), distinct}, width, width,
                Merge<T, N>{gradients, width, merged.get()});
  });
  update(stream, listed.get(), distinct, merged.get());
}

template <class T>
void SparseAdam<T>::update(const Stream& stream, const int64_t* rows, int64_t count,
                           const T* gradients) const {
  with_pack_size<T>(this->width, {this->values, this->mean, this->variance, gradients}, [&](auto pack) {
    constexpr int N = pack.value;
    const Layout layout = Layout::within_warps(this->width / N);
    launch("sparse_adam", update_rows<T, N>, layout.groups_for(count), stream, *this, layout, rows, count,
           gradients);
  });
}

template struct SparseAdam<float>;
template struct SparseAdam<double>;

}  // namespace pyaan::cuda
