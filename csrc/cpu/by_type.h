#pragma once

namespace pyaan {

// A table of kernels in both precisions. float64 is there for gradient checks and is not tuned.
template <template <class> class Kernels>
struct ByType {
  Kernels<float> f32;
  Kernels<double> f64;

  template <class T>
  const Kernels<T>& of() const {
    if constexpr (sizeof(T) == sizeof(float)) {
      return f32;
    } else {
      return f64;
    }
  }
};

}  // namespace pyaan
