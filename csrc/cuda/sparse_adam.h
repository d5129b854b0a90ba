#pragma once

#include "cpu/sparse_adam.h"
#include "cuda/row_groups.h"

namespace pyaan::cuda {

template <class T>
struct SparseAdam : AdamTable<T> {
  int64_t table_rows;
  AdamStep step;

  // Sums the gradients of repeated rows first.
  void merge_and_update(const Stream& stream, const int64_t* rows, int64_t count, const T* gradients) const;
  // Only rows whose gradient is all zeros may repeat, since those are left alone. Null rows are 0, 1, 2...
  void update(const Stream& stream, const int64_t* rows, int64_t count, const T* gradients) const;
};

}  // namespace pyaan::cuda
