// What the CUDA bindings share. They only allocate and queue work: none reads a tensor's values on
// the host, so none waits for the GPU.
#pragma once

#include "cuda/row_groups.h"
#include "torch/checks.h"

namespace pyaan::ops::gpu {

// Makes a tensor's GPU current while it lives, and finds torch's current stream there.
struct CurrentDevice {
  explicit CurrentDevice(const Tensor& tensor);

  std::shared_ptr<void> guard;
  void* stream = nullptr;
};

// Its stream's scratch comes from torch's allocator.
struct GpuOp {
  GpuOp(const char* /*op*/, const Tensor& first) : device(first) {
    stream.handle = device.stream;
    stream.allocate = [&first](int64_t bytes) {
      const auto owner = std::make_shared<Tensor>(allocate(first, Shape{bytes}, ScalarType::Byte));
      return cuda::Scratch<void>(owner, owner->mutable_data_ptr());
    };
  }

  CurrentDevice device;
  cuda::Stream stream;
};

// The kernels write only a dense gradient's rows in use.
template <class T>
T* table_gradient(Tensor values, bool sparse) {
  return output<T>(sparse || values.numel() == 0 ? values : torch::stable::zero_(values));
}

}  // namespace pyaan::ops::gpu
