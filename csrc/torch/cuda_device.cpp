// The only part of the bindings that needs a real GPU; tests/cuda/host replaces it.
#include <dlfcn.h>
#include <torch/csrc/stable/accelerator.h>

#include "torch/cuda_support.h"

namespace pyaan::ops::gpu {
namespace {

using GetStream = int32_t (*)(int32_t device, void** stream);

// Linking to libtorch_cuda would stop the op library from loading beside a CPU-only torch.
GetStream find_stream_getter() {
  void* library = dlopen("libtorch_cuda.so", RTLD_NOW | RTLD_NOLOAD);
  void* getter = library ? dlsym(library, "aoti_torch_get_current_cuda_stream") : nullptr;
  if (!getter) throw std::runtime_error("pyaan's CUDA kernels need a torch built with CUDA");
  return reinterpret_cast<GetStream>(getter);
}

}  // namespace

CurrentDevice::CurrentDevice(const Tensor& tensor) {
  static const GetStream get_current_stream = find_stream_getter();
  guard = std::make_shared<torch::stable::accelerator::DeviceGuard>(tensor.get_device_index());
  TORCH_ERROR_CODE_CHECK(get_current_stream(tensor.get_device_index(), &stream));
}

STABLE_TORCH_LIBRARY(pyaan_cuda, m) {
  m.def("build() -> str");
  m.def("problem() -> str");
}

STABLE_TORCH_LIBRARY_IMPL(pyaan_cuda, CompositeExplicitAutograd, m) {
  m.impl("build", TORCH_BOX(&cuda::describe_build));
  m.impl("problem", TORCH_BOX(&cuda::find_problem));
}

}  // namespace pyaan::ops::gpu
