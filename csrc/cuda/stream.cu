#include "cuda/launch.cuh"

namespace pyaan::cuda {
namespace {

__global__ void probe() {}

}  // namespace

std::string describe_build() {
  std::string text = "CUDA " + std::to_string(CUDART_VERSION / 1000) + "." +
                     std::to_string(CUDART_VERSION % 1000 / 10) + " for";
  for (const int architecture : {__CUDA_ARCH_LIST__}) {
    text += " sm_" + std::to_string(architecture / 10);
  }
  return text;
}

std::string find_problem() {
  cudaFuncAttributes attributes;
  const cudaError_t error = cudaFuncGetAttributes(&attributes, probe);
  if (error == cudaSuccess) return "";
  cudaGetLastError();
  return cudaGetErrorString(error);
}

}  // namespace pyaan::cuda
