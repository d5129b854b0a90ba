// A bag of words and hashed bigrams, plain and through sigmoid gates. The CUDA kernels share the types.
#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace pyaan {

// What a bag's weighted sum is divided by: nothing, the sum of the weights, or their L2 norm.
enum class Normalize { kSum = 0, kMean = 1, kL2 = 2 };

// How tokens become rows of the table. Token ids and offsets are valid.
struct BagTexts {
  const int64_t *tokens, *offsets;
  int64_t count;
  const int32_t* word_hashes;  // or null, to hash the ids themselves
  const int32_t* bucket_rows;  // or null, if the table ends with the buckets
  int64_t buckets, table_rows;
  Normalize normalize;
};

template <class T>
struct BagTable {
  const T* vectors;  // [V, width]
  const T* gates;    // logits [V, gate_width], or null. Gate g acts on column g % width.
  const T* weights;  // [V], or null for ones
  int64_t width, gate_width;
};

template <class T>
struct BagResult {
  T *plain, *gated;
  int64_t* rows;
  T* scales;
};

// The gradients by every text's two outputs, and the scales that the forward pass returned.
template <class T>
struct BagGradient {
  const T *plain, *gated, *scales;
};

template <class T>
struct BagKernels {
  // Pools one text, and returns what its sums were multiplied by. Row -1 is a zero vector, of weight 1 if
  // there are no weights and 0 otherwise.
  T (*forward)(const BagTable<T>& table, const int32_t* rows, int64_t count, Normalize normalize, T* plain,
               T* gated);
  // The gradients by one row, which occurs once in each of `texts` (repeats allowed). grad_gates is
  // needed if there are gates.
  void (*backward)(const BagTable<T>& table, const BagGradient<T>& gradient, int64_t row,
                   const int32_t* texts, int64_t count, T* grad_vector, T* grad_gates);
};

PYAAN_DECLARE_KERNELS(ByType<BagKernels>, bag_kernels)

}  // namespace pyaan
