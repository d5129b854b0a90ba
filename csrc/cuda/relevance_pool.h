#pragma once

#include <cstdint>

#include "cuda/stream.h"

namespace pyaan::cuda {

template <class T>
struct RelevancePool {
  const T* sentences;      // [sentence_count, width]
  const T* relevance;      // [sentence_count]
  const int64_t* offsets;  // [documents + 1]
  int64_t documents, width;
  T eps;

  void forward(Stream stream, T* pooled) const;
  void backward(Stream stream, const T* grad_pooled, const T* pooled, T* grad_sentences,
                T* grad_relevance) const;
};

}  // namespace pyaan::cuda
