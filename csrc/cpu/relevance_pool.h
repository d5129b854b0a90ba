// A weighted mean of each document's sentence vectors.
#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace pyaan {

// One document: `count` sentences of `width` values, and a relevance for each.
template <class T>
struct RatedSentences {
  const T *sentences, *relevance;
  int64_t count, width;
  T eps;
};

template <class T>
struct PoolKernels {
  // pooled = sum(relevance * sentences) / (sum(relevance) + eps), or zeros if that divisor is 0.
  void (*forward)(const RatedSentences<T>& document, T* pooled);
  void (*backward)(const RatedSentences<T>& document, const T* pooled, const T* grad_pooled,
                   T* grad_sentences, T* grad_relevance);
};

PYAAN_DECLARE_KERNELS(ByType<PoolKernels>, pool_kernels)

}  // namespace pyaan
