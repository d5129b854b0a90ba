// sparse_adam's checks, for any device. schemas.cpp describes the tensors.
#pragma once

#include "cpu/sparse_adam.h"
#include "torch/checks.h"

namespace pyaan::ops {

struct AdamUpdate {
  Tensor table, mean, variance;
  OptionalTensor rows;
  Tensor values;
  bool merged;
  int64_t step;
  double lr, beta1, beta2, eps;
  int64_t V, D, N;

  AdamStep rates() const { return adam_step(lr, step, beta1, beta2, eps); }

  template <class T>
  AdamTable<T> state() const {
    return {output<T>(table), output<T>(mean), output<T>(variance), D};
  }
};

template <template <class> class Device>
void sparse_adam(Tensor table, Tensor mean, Tensor variance, OptionalTensor rows, Tensor values, bool merged,
                 int64_t step, double lr, double beta1, double beta2, double eps) {
  const Arguments args("sparse_adam", table);
  args.require(table.is_contiguous() && mean.is_contiguous() && variance.is_contiguous(),
               "the table and its moments are updated in place, so they must be contiguous");
  args.floats("table", table, {kAnySize, kAnySize});
  const int64_t V = table.size(0), D = table.size(1);
  args.floats("mean", mean, {V, D});
  args.floats("variance", variance, {V, D});
  args.ids("rows", rows);
  const int64_t N = rows ? rows->numel() : V;
  args.floats("values", values, {N, D});
  args.fits_int32("table rows", V);
  args.fits_int32("gradient rows", N);
  args.run<Device>(
      AdamUpdate{table, mean, variance, rows, values, merged, step, lr, beta1, beta2, eps, V, D, N});
}

}  // namespace pyaan::ops
