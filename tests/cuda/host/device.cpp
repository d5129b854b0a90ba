// Replaces csrc/bindings/ops/cuda_device.cpp: on the host there is no device to select and no stream.
#include "bindings/ops/cuda_support.h"

pyaan::ops::gpu::DeviceScope::DeviceScope(const Tensor&) {}
