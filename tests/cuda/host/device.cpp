// Replaces csrc/torch/cuda_device.cpp: on the host there is no device to select and no stream.
#include "torch/cuda_support.h"

pyaan::ops::gpu::CurrentDevice::CurrentDevice(const Tensor&) {}
