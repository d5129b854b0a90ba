#pragma once

#include "cuda/indices.h"

namespace pyaan::cuda {

template <class T>
struct SparseAdam {
  T* table;  // these three are [rows, width]
  T* mean;
  T* variance;
  int64_t width;
  double step_size, beta1, beta2, eps;

  // Sums the values of repeated rows into `merged`.
  void merge(Stream stream, Runs runs, const T* values, T* merged, T* carries) const;

  // Only rows whose gradient is all zeros may repeat, since those are left alone.
  void update(Stream stream, const int64_t* rows, int64_t count, const T* merged) const;
};

}  // namespace pyaan::cuda
