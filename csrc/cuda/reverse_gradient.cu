#include "cuda/launch.cuh"
#include "cuda/reverse_gradient.h"

namespace pyaan::cuda {
namespace {

template <class T, int N>
PYAAN_KERNEL reverse(const T* grad, int64_t count, T strength, const T* factor, T* reversed) {
  const int64_t at = thread_index() * N;
  if (at < count) (Pack<T, N>::load(grad + at) * (-strength * (factor ? *factor : 1))).store(reversed + at);
}

}  // namespace

template <class T>
void reverse_gradient(const Stream& stream, const T* grad, int64_t count, T strength, const T* factor,
                      T* reversed) {
  with_pack_size<T>(count, {grad}, [&](auto pack) {
    constexpr int N = pack.value;
    launch("reverse_gradient", reverse<T, N>, threads_for(count / N), stream, grad, count, strength, factor,
           reversed);
  });
}

template void reverse_gradient(const Stream&, const float*, int64_t, float, const float*, float*);
template void reverse_gradient(const Stream&, const double*, int64_t, double, const double*, double*);

}  // namespace pyaan::cuda
