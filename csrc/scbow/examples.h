// The corpus as the trainers read it: each text's table rows, found once and kept.
//
// A text's hidden vector is scale * (the sum of its rows), and a step adds idf_squared[row] * scale *
// step to each of them. With idf weights a row holds weight * vector and idf_squared is weight^2, so no
// weight has to be stored per occurrence. For a plain mean it is 1. A text may list a row more
// than once.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/buffer.h"
#include "base/store.h"
#include "cpu/sparse_rows.h"
#include "scbow/corpus.h"
#include "scbow/row_map.h"

namespace pyaan {

struct ExampleOptions {
  // The fewest texts that an n-gram must be in, with idf weights. Otherwise all that occur have a row.
  int32_t min_count = 1;
  // For each word, whether it has a row. If this is empty, those that have min_count do: in texts with idf
  // weights, and otherwise in occurrences, as in fastText.
  std::vector<uint8_t> listed;
  static constexpr uint8_t kAnyway = 2;  // In `listed`: it would have a row without its texts too.
  std::vector<int32_t> texts_of_word;    // With `listed`.
  // How often each text counts; once if this is empty.
  std::vector<int32_t> times;

  float idf_power = 1;
  float char_weight = 1;  // Of a character n-gram, beside a word of the same rarity.
  // Rows are dealt to this many shards, one for each training thread.
  int shards = 1;
  // For a plain mean under plain SGD. The n-grams that occur only once, in the same text, start equal and
  // get the same updates, so one row can hold their sum; its idf_squared is their number.
  bool merge_singles = false;
  // To continue a model: the idf_squared of each key that it has a row for, 0 for others, and its number of
  // texts.
  std::vector<float> known_idf_squared;
  int64_t earlier_texts = 0;
};

struct Examples {
  Examples(const Corpus& corpus, const FeatureSpec& spec, const ExampleOptions& options, int threads);

  // The rows of a text, or of one of its shards, as positions in `rows`.
  Range of(int64_t text) const { return {offsets[text * shards], offsets[(text + 1) * shards]}; }
  Range of(int64_t text, int shard) const {
    return {offsets[text * shards + shard], offsets[text * shards + shard + 1]};
  }
  int64_t size() const { return norms.size(); }
  int64_t table_rows() const { return int64_t(idf_squared.size()); }
  // The products of two different texts' vectors, in a sample of those that have a weight; then their
  // cosines.
  struct Likeness {
    double mean, root_mean_square;
  };
  Likeness likeness(const float* weights, const float* idf_squared) const;

  struct Norm {
    float scale;
    // With idf weights: the squared length of the text's vector, over the sum of its rows' idf_squared. It is
    // the square of the scale unless a row is listed more than once.
    float length_per_weight;
  };

  int shards;
  bool has_idf;
  Spill spill;
  Store<int32_t> rows;
  Store<int64_t> offsets;  // [texts * shards + 1]
  Store<Norm> norms;       // Per text.
  Buffer<int32_t> row_of_key;
  std::vector<float> idf_squared;  // Per table row.
  // Per row, with idf weights: whether it would be gone if any one of its texts were.
  std::vector<uint8_t> barely_kept;
  int64_t first_merged_row = 0;
};

// The arrays that training changes in place. Without an output matrix the hidden vector is the logits.
struct Parameters {
  float* table;   // [rows, row_stride(width)]
  float* output;  // [classes, width], or null
  int64_t width;
  const float* bias = nullptr;             // [classes]: added to the logits, and never trained.
  std::optional<SparseTable> sparse = {};  // In place of `table`.
};

// Each text's labels, ragged, and its weight (all 1 if null).
struct Targets {
  const int64_t* offsets;
  const int32_t* labels;
  const float* weights;
  int64_t classes;

  float weight(int64_t text) const { return weights ? weights[text] : 1; }
};

}  // namespace pyaan
