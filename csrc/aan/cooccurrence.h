// Which words occur near which, as the sparse matrix that word vectors are factored from.
#pragma once

#include <cstdint>
#include <vector>

namespace pyaan {

// A square matrix in compressed rows.
struct SparseMatrix {
  std::vector<int64_t> offsets;
  std::vector<int32_t> columns;
  std::vector<float> values;

  int64_t size() const { return static_cast<int64_t>(offsets.size()) - 1; }
  SparseMatrix transposed() const;
  // product = this * dense, both [size, width]. The result doesn't depend on `threads`.
  void multiply(const float* dense, int64_t width, float* product, int threads) const;
};

// Word ids, negative where unknown, cut into the passages that no window crosses.
struct Passages {
  const int32_t* tokens;
  int64_t token_count;
  const int64_t* offsets;  // [count + 1]
  int64_t count;
};

struct PmiSettings {
  int window;               // a neighbour d places away counts 1 / d
  double context_exponent;  // below 1, it keeps rare contexts from getting the largest PMI
  int64_t max_occurrences;  // past this, frequent words get evenly spaced samples of theirs
};

// max(0, log p(context | word) / p(context)), a row per word. Memory follows
// `max_occurrences` and the vocabulary, not the corpus. The result doesn't depend on `threads`.
SparseMatrix positive_pmi(const Passages& passages, int32_t vocabulary_size, const PmiSettings& settings,
                          int threads);

}  // namespace pyaan
