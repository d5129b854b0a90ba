#include "torch/cpu_support.h"
#include "torch/reverse_gradient.h"

namespace pyaan::ops {
namespace {

// Memory bounds it, so the baseline's vectors are wide enough.
template <class T>
struct ReversalOnCpu : CpuOp {
  void run(const Reversal& call) const {
    const T *grad = input<T>(call.grad),
            scale = -T(call.strength) * (call.factor ? *input<T>(call.factor) : 1);
    T* reversed = output<T>(call.reversed);
    const int64_t count = call.grad.numel();
    const Workers workers = cpu_workers();
    const int parts = workers.parts_for(kLoadCost * count);
    workers.run(parts, [&](int part) {
      const Range mine = share(count, part, parts);
      std::transform(grad + mine.begin, grad + mine.end, reversed + mine.begin,
                     [scale](T value) { return value * scale; });
    });
  }
};

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(pyaan, CPU, m) {
  m.impl("reverse_gradient_backward", TORCH_BOX(&reverse_gradient_backward<ReversalOnCpu>));
}

}  // namespace pyaan::ops
