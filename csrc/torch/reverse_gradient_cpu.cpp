#include "cpu/reverse_gradient.h"
#include "torch/cpu_support.h"
#include "torch/reverse_gradient.h"

namespace pyaan::ops {
namespace {

template <class T>
struct ReversalOnCpu : CpuOp {
  void run(const Reversal& call) const {
    const T* grad = input<T>(call.grad);
    const T strength = T(call.strength) * (call.factor ? *input<T>(call.factor) : 1);
    T* reversed = output<T>(call.reversed);
    const int64_t count = call.grad.numel();
    const Workers workers = cpu_workers();
    const int parts = workers.parts_for(kLoadCost * count);
    workers.run(parts, [&](int part) {
      const Range mine = share(count, part, parts);
      reversal_kernels().of<T>().backward(grad + mine.begin, mine.end - mine.begin, strength,
                                          reversed + mine.begin);
    });
  }
};

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(pyaan, CPU, m) {
  m.impl("reverse_gradient_backward", TORCH_BOX(&reverse_gradient_backward<ReversalOnCpu>));
}

}  // namespace pyaan::ops
