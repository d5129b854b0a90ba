// What the CPU bindings share: their threads, and the checks that read values.
#pragma once

#include "torch/checks.h"
#include "torch/workers.h"

namespace pyaan::ops {

// torch's threads, unless the caller has asked for a ThreadPool.
Workers cpu_workers();

struct CpuOp {
  CpuOp(const char* op, const Tensor& /*first*/) : op(op) {}

  void check_offsets(const Tensor& tensor, int64_t items, const char* what) const {
    const int64_t *offsets = input<int64_t>(tensor), last = tensor.numel() - 1;
    if (offsets[0] != 0) fail(op, "offsets must start at 0, got ", offsets[0]);
    for (int64_t i = 1; i <= last; ++i) {
      if (offsets[i] < offsets[i - 1]) {
        fail(op, "offsets must not decrease, but offsets[", i, "] = ", offsets[i], " follows ",
             offsets[i - 1]);
      }
    }
    if (offsets[last] != items) {
      fail(op, "offsets must end at the number of ", what, ", ", items, ", got ", offsets[last]);
    }
  }

  void check_ids(const char* name, const Tensor& tensor, int64_t low, int64_t limit) const {
    const int64_t *ids = input<int64_t>(tensor), count = tensor.numel();
    for (int64_t i = 0; i < count; ++i) {
      if (ids[i] < low || ids[i] >= limit)
        fail(op, name, "[", i, "] = ", ids[i], " is outside [", low, ", ", limit, ")");
    }
  }

  const char* op;
};

}  // namespace pyaan::ops
