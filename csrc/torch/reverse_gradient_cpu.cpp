#include "cpu/reverse_gradient.h"
#include "torch/cpu_support.h"
#include "torch/reverse_gradient.h"

namespace pyaan::ops {
namespace {

void run(const Reversal& call) {
  with_precision("reverse_gradient", call.values, [&](auto zero) {
    using T = decltype(zero);
    const auto backward = reversal_kernels().of<T>().backward;
    const T *values = input<T>(call.values), strength = *input<T>(call.strength);
    T* result = output<T>(call.result);
    const int64_t count = call.values.numel();
    const Workers workers = torch_workers();
    const int parts = workers.parts_for(kLoadCost * count);
    workers.run(parts, [&](int part) {
      const Range mine = share(count, part, parts);
      if (call.backward) return backward(values + mine.begin, mine.size(), strength, result + mine.begin);
      std::copy_n(values + mine.begin, mine.size(), result + mine.begin);
    });
  });
}

constexpr auto kForward = reverse_gradient<run, false>, kBackward = reverse_gradient<run, true>;

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(pyaan, CPU, m) {
  m.impl("reverse_gradient", TORCH_BOX(kForward));
  m.impl("reverse_gradient_backward", TORCH_BOX(kBackward));
}

}  // namespace pyaan::ops
