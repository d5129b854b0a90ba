#include "cpu/sparse_adam.h"

#include "cpu/columns.h"

namespace pyaan::PYAAN_ISA {
namespace {

template <class T>
PYAAN_INLINE Vec<T> square_root(Vec<T> v) {
  for (int i = 0; i < kLanes<T>; ++i) v[i] = sizeof(T) == 4 ? __builtin_sqrtf(v[i]) : T(__builtin_sqrt(v[i]));
  return v;
}

template <class T>
void update_row(const AdamStep& step, const T* grad, int64_t width, T* row, T* mean, T* variance) {
  int64_t zeros = 0;
  while (zeros < width && grad[zeros] == 0) ++zeros;
  if (zeros == width) return;

  const T rate1 = T(1 - step.beta1), rate2 = T(1 - step.beta2), size = T(step.step_size), eps = T(step.eps);
  for_columns<T>(width, [=](auto at) PYAAN_LAMBDA {
    const Vec<T> g = at.load(grad);
    Vec<T> m = at.load(mean), v = at.load(variance);
    m += rate1 * (g - m);
    v += rate2 * (g * g - v);
    at.store(mean, m);
    at.store(variance, v);
    at.add(row, -size * m / (square_root<T>(v) + eps));
  });
}

}  // namespace

const ByType<AdamKernels> adam_kernels = {{update_row<float>}, {update_row<double>}};

}  // namespace pyaan::PYAAN_ISA
