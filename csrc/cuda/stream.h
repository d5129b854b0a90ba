// The headers in this folder are plain C++, for the bindings; .cuh and .cu files need nvcc.
//
// Every function queues work on a stream and returns without waiting for it. Pointers are to device memory.
// No kernel adds floats atomically, so each sum has a fixed order and results repeat exactly.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace pyaan::cuda {

// Freed memory is handed out again in stream order, so scratch may die before its kernels run.
template <class T>
using Scratch = std::shared_ptr<T>;

struct Stream {
  void* handle;
  std::function<Scratch<void>(int64_t bytes)> allocate;

  template <class T>
  Scratch<T> scratch(int64_t count) const {
    return std::static_pointer_cast<T>(allocate(count * sizeof(T)));
  }
};

// Offsets that cut `items` things into `count` segments. The first kernel to read them checks them.
struct Segments {
  const int64_t* offsets;
  int64_t count, items;
};

// The toolkit and architectures that the kernels were compiled for.
std::string describe_build();

// CUDA's reason why the kernels cannot run on the current device, or nothing if they can.
std::string find_problem();

}  // namespace pyaan::cuda
