#include "cuda/launch.cuh"
#include "cuda/reverse_gradient.h"

namespace pyaan::cuda {
namespace {

// The strength is read on the device, so a schedule can change it without the host.
template <class T, int N>
PYAAN_KERNEL reverse(const T* from, int64_t count, const T* strength, T* to) {
  const int64_t index = thread_index() * N;
  if (index >= count) return;
  const auto values = Pack<T, N>::load(from + index);
  (strength ? values * -*strength : values).store(to + index);
}

}  // namespace

template <class T>
void reverse_gradient(Stream stream, const T* from, int64_t count, const T* strength, T* to) {
  with_pack_size<T>(count, {from}, [&](auto pack) {
    constexpr int N = pack.value;
    launch("reverse_gradient", reverse<T, N>, threads_for(count / N), stream, from, count, strength, to);
  });
}

template void reverse_gradient(Stream, const float*, int64_t, const float*, float*);
template void reverse_gradient(Stream, const double*, int64_t, const double*, double*);

}  // namespace pyaan::cuda
