#pragma once

#include "cuda/stream.h"

namespace pyaan::cuda {

template <class T>
struct RelevancePool {
  const T* sentences;  // [documents.items, width]
  const T* relevance;  // [documents.items]
  Segments documents;
  int64_t width;
  T eps;

  void forward(const Stream& stream, T* pooled) const;
  void backward(const Stream& stream, const T* grad_pooled, const T* pooled, T* grad_sentences,
                T* grad_relevance) const;
};

}  // namespace pyaan::cuda
