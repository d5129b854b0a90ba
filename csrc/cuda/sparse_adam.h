#pragma once

#include "cpu/sparse_adam.h"
#include "cuda/indices.h"

namespace pyaan::cuda {

template <class T>
struct SparseAdam : AdamTable<T> {
  const T* step_size;  // on the device, so that a captured graph does not freeze it
  double beta1, beta2, eps;

  // Sums the values of repeated rows into `merged`.
  void merge(Stream stream, const T* values, RunSums<T> merged) const;

  // Only rows whose gradient is all zeros may repeat, since those are left alone.
  void update(Stream stream, const int64_t* rows, int64_t count, const T* merged) const;
};

}  // namespace pyaan::cuda
