#pragma once

#include "cpu/normalize.h"
#include "cuda/indices.h"

namespace pyaan::cuda {

// How tokens become rows of the table.
struct BagFeatures {
  const int64_t* tokens;
  const int64_t* offsets;      // [texts + 1]
  const int32_t* word_hashes;  // or null, to hash the ids themselves
  const int32_t* bucket_rows;  // or null, if the table ends with the buckets
  int64_t texts, buckets, table_rows;
  Normalize normalize;
};

// What the forward pass saved, and the gradients of its outputs.
template <class T>
struct BagUpstream {
  const int64_t* rows;     // [features]
  const int64_t* text_of;  // [features]
  const T* scales;         // [texts]
  const T* grad_plain;     // [texts, width]
  const T* grad_gated;     // [texts, gate_width]
};

template <class T>
struct BigramBag {
  const T* table;    // [rows, width]
  const T* gates;    // [rows, gate_width], or null
  const T* weights;  // [rows], or null
  int64_t width, gate_width;

  void forward(Stream stream, BagFeatures features, T* plain, T* gated, int64_t* rows, T* scales) const;
  void table_gradient(Stream stream, BagUpstream<T> upstream, Runs runs, T* sums, T* carries) const;
  void gate_gradient(Stream stream, BagUpstream<T> upstream, Runs runs, T* sums, T* carries) const;
};

}  // namespace pyaan::cuda
