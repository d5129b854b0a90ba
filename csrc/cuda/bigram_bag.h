#pragma once

#include "cpu/bigram_bag.h"
#include "cuda/indices.h"

namespace pyaan::cuda {

template <class T>
void bag_forward(Stream stream, BagTable<T> bag, BagTexts texts, BagResult<T> out);

template <class T>
struct BagBackward {
  BagTable<T> bag;
  BagGradient<T> gradient;
  const int64_t *rows, *text_of;  // of each feature

  void table_gradient(Stream stream, RunSums<T> sums) const;
  void gate_gradient(Stream stream, RunSums<T> sums) const;
};

}  // namespace pyaan::cuda
