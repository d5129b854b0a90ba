// Shape, dtype and device checks, shared by every device.
//
// Each op's header has a function template that checks the arguments, makes them contiguous, allocates the
// outputs and hands all of it, as one "call", to a `Device`. That is a class template over float and double,
// derived from CpuOp or GpuOp, whose run(call) must fill every output.
#pragma once

#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/ops.h>
#include <torch/csrc/stable/tensor.h>

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace pyaan::ops {

using torch::headeronly::ScalarType;
using torch::stable::Tensor;
using OptionalTensor = std::optional<Tensor>;
using Shape = std::initializer_list<int64_t>;

constexpr int64_t kAnySize = -1;

// Throws what Python sees as a ValueError.
template <class... Parts>
[[noreturn]] void fail(const char* op, const Parts&... parts) {
  std::ostringstream message;
  message << op << ": ";
  (message << ... << parts);
  throw std::invalid_argument(message.str());
}

// On the device of `like`. It passes the dispatcher by, which would take most of a small op's time.
template <class Sizes>
Tensor allocate(const Tensor& like, const Sizes& sizes, ScalarType dtype) {
  std::vector<int64_t> strides(sizes.size(), 1);
  for (size_t axis = sizes.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * std::max<int64_t>(std::data(sizes)[axis - 1], 1);
  }
  using torch::stable::detail::from, torch::stable::detail::to;
  int32_t device_type;
  TORCH_ERROR_CODE_CHECK(aoti_torch_get_device_type(like.get(), &device_type));
  AtenTensorHandle handle;
  if (aoti_torch_empty_strided(sizes.size(), std::data(sizes), strides.data(), to<int32_t>(from(dtype)),
                               device_type, like.get_device_index(), &handle)) {
    // Or an earlier kernel has failed, which pyaan/ops finds out.
    throw std::runtime_error("pyaan.ops: out of memory");
  }
  return Tensor(handle);
}

inline Tensor as_contiguous(const Tensor& tensor) {
  if (tensor.is_contiguous()) return tensor;
  Tensor copy = allocate(tensor, tensor.sizes(), tensor.scalar_type());
  return torch::stable::copy_(copy, tensor);
}

// Checks one op's arguments against its first, which sets the device and the floating-point type.
class Arguments {
 public:
  Arguments(const char* op, const Tensor& first) : op_(op), first_(first) {}

  template <class... Parts>
  void require(bool condition, const Parts&... parts) const {
    if (!condition) fail(op_, parts...);
  }

  // Leaves `tensor` contiguous.
  void expect(const char* name, Tensor& tensor, Shape shape, ScalarType dtype) const {
    require(tensor.device() == first_.device(), name, " is on another device");
    require(tensor.scalar_type() == dtype, name, " must be ", dtype, ", got ", tensor.scalar_type());
    if (!has_shape(tensor, shape)) {
      fail(op_, name, " must have shape ", describe(shape), ", got ", describe(tensor.sizes()));
    }
    tensor = as_contiguous(tensor);
  }

  void expect(const char* name, OptionalTensor& tensor, Shape shape, ScalarType dtype) const {
    if (tensor) expect(name, *tensor, shape, dtype);
  }

  template <class MaybeTensor>
  void floats(const char* name, MaybeTensor& tensor, Shape shape) const {
    expect(name, tensor, shape, first_.scalar_type());
  }

  template <class MaybeTensor>
  void ids(const char* name, MaybeTensor& tensor, Shape shape = {kAnySize}) const {
    expect(name, tensor, shape, ScalarType::Long);
  }

  // Returns the number of segments.
  int64_t offsets(Tensor& tensor) const {
    ids("offsets", tensor);
    require(tensor.numel() > 0, "offsets must have one more entry than there are segments");
    return tensor.numel() - 1;
  }

  // Kernels keep rows and positions in 32 bits.
  void fits_int32(const char* what, int64_t count) const {
    require(count <= INT32_MAX, "at most ", INT32_MAX, " ", what, " are supported, got ", count);
  }

  Tensor empty(Shape shape, ScalarType dtype) const { return allocate(first_, shape, dtype); }
  Tensor empty(Shape shape) const { return empty(shape, first_.scalar_type()); }

  template <template <class> class Device, class Call>
  void run(const Call& call) const {
    if (first_.scalar_type() == ScalarType::Float) return Device<float>{{op_, first_}}.run(call);
    if (first_.scalar_type() == ScalarType::Double) return Device<double>{{op_, first_}}.run(call);
    fail(op_, "expected float32 or float64 values, got ", first_.scalar_type());
  }

 private:
  static bool has_shape(const Tensor& tensor, Shape shape) {
    if (tensor.dim() != static_cast<int64_t>(shape.size())) return false;
    int64_t axis = 0;
    for (const int64_t size : shape) {
      if (size != kAnySize && size != tensor.size(axis)) return false;
      ++axis;
    }
    return true;
  }

  template <class Sizes>
  static std::string describe(const Sizes& sizes) {
    std::string text;
    for (const int64_t size : sizes) {
      text += (text.empty() ? "" : ", ") + (size == kAnySize ? "*" : std::to_string(size));
    }
    return "[" + text + "]";
  }

  const char* op_;
  Tensor first_;
};

template <class T>
const T* input(const Tensor& tensor) {
  return static_cast<const T*>(tensor.const_data_ptr());
}

template <class T>
const T* input(const OptionalTensor& tensor) {
  return tensor ? input<T>(*tensor) : nullptr;
}

// Null for an output that is not wanted.
template <class T>
T* output(const Tensor& tensor) {
  return tensor.numel() ? static_cast<T*>(tensor.mutable_data_ptr()) : nullptr;
}

}  // namespace pyaan::ops
