#include "cpu/reverse_gradient.h"

#include "cpu/columns.h"

namespace pyaan::PYAAN_ISA {
namespace {

template <class T>
void backward(const T* grad, int64_t count, T strength, T* reversed) {
  for_columns<T>(count, [=](auto at) PYAAN_LAMBDA { at.store(reversed, at.load(grad) * -strength); });
}

}  // namespace

const ByType<ReversalKernels> reversal_kernels = {{backward<float>}, {backward<double>}};

}  // namespace pyaan::PYAAN_ISA
