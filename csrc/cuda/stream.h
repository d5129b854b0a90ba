// The headers in this folder are plain C++, for the bindings; .cuh and .cu files need nvcc.
//
// Every function queues work on a stream and returns without waiting for it. Pointers are to
// device memory. No kernel uses atomics, so each sum has a fixed order and results repeat exactly.
#pragma once

#include <string>

namespace pyaan::cuda {

struct Stream {
  void* handle;
};

// The toolkit and architectures that the kernels were compiled for.
std::string describe_build();

// CUDA's reason why the kernels cannot run on the current device, or nothing if they can.
std::string find_problem();

}  // namespace pyaan::cuda
