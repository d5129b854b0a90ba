// What the CUDA bindings share. They only allocate and queue work: none reads a tensor's values on
// the host, so none waits for the GPU.
#pragma once

#include <memory>

#include "cuda/indices.h"
#include "torch/checks.h"

namespace pyaan::ops::gpu {

// Makes the tensor's GPU current while it lives, and finds torch's current stream there.
struct GpuOp {
  GpuOp(const char* op, const Tensor& tensor);

  std::shared_ptr<void> guard;
  cuda::Stream stream{};
};

// torch hands freed memory out again in stream order, so scratch may die before its kernels run.
inline Tensor scratch(const Tensor& like, Shape shape, std::optional<ScalarType> dtype = std::nullopt) {
  return allocating([&] { return torch::stable::new_empty(like, shape, dtype); });
}

inline Tensor zeroed(Tensor tensor) { return torch::stable::zero_(tensor); }

inline Tensor transposed(const Tensor& matrix) { return torch::stable::transpose(matrix, 0, 1); }

// product = left @ right, by torch. Autocast leaves a product with an output in its own type.
void multiply(const Tensor& left, const Tensor& right, const Tensor& product);

// Checks the ids and offsets, and returns the segment that holds each item, on the device of `like`.
Tensor find_segments(cuda::Stream stream, const Tensor& like, const cuda::Ragged& ragged);

// Groups entries by their checked `rows`, for gradients that sum in a fixed order.
class RowGroups {
 public:
  // With `distinct_rows`, destinations are places in that list, which is filled as a sparse
  // gradient's. Without, they are the rows themselves.
  RowGroups(cuda::Stream stream, const Tensor& rows, const OptionalTensor& distinct_rows);

  // Clears `sums`. The scratch that goes with it lives until the next call.
  template <class T>
  cuda::RunSums<T> into(const Tensor& sums) {
    const cuda::Runs runs{entries_.numel(), input<int64_t>(entries_), input<int64_t>(destinations_)};
    carries_ = scratch(sums, {runs.stretches(), sums.size(1)});
    return {runs, output<T>(zeroed(sums)), output<T>(carries_)};
  }

 private:
  Tensor entries_, destinations_, carries_;
};

}  // namespace pyaan::ops::gpu
