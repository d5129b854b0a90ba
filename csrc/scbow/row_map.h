// From a text's keys to its table rows and its scale, in the same way for training and for prediction.
#pragma once

#include <cstdint>
#include <vector>

#include "base/buffer.h"
#include "cpu/row_lookup.h"
#include "scbow/features.h"

namespace pyaan {

constexpr int32_t kNoRow = -1;

// How a text's rows combine. Its hidden vector is scale * (the sum of its rows).
enum class RowPooling {
  mean,           // scale = 1 / keys. A key without a row is a zero row that counts.
  mean_of_known,  // scale = 1 / rows, as in fastText's pruned models.
  idf,            // Each row once, and scale = 1 / sqrt(the sum of their idf_squared): unit length.
  tf_idf,         // The same, but a row is listed again at its 2nd, 4th, 8th... occurrence.
};

class RowMap {
 public:
  // Throws if a row lies outside the table. It copies `row_of_key`, compactly, but `idf_squared` must outlive
  // it.
  RowMap(const int32_t* row_of_key, int64_t keys, const float* idf_squared, int64_t rows, RowPooling pooling,
         int threads);

  // From here on, a word's row brings the rows of its character n-grams with it, and their squared weights
  // count as part of its own. So words that share an n-gram each list it.
  void fold_char_ngrams(const FeatureSpec& spec, const Vocabulary& words, int threads);

  struct Found {
    const int32_t* rows;
    int64_t count;
    float scale;
  };
  // One for each thread. It may serve several maps in turn.
  struct Scratch {
    std::vector<uint8_t> seen;
    std::vector<int32_t> repeats, runs, unfolded;
    std::vector<uint16_t> counts;
  };
  // The rows take the place of the keys, or stand in the scratch space.
  Found find(int32_t* keys, int64_t count, Scratch& scratch) const;
  int32_t row_of(int32_t key) const;
  int64_t rows() const { return rows_; }
  // The rows that come with this one.
  std::vector<int32_t> folded_into(int32_t row) const;
  // That of the text's vector. It is 1 unless its words share folded n-grams.
  float squared_length(const Found& found, const float* idf_squared, Scratch& scratch) const;

 private:
  // The rows take the place of the keys, and their number is returned.
  int64_t look_up(int32_t* keys, int64_t count) const;
  Found unfold(const Found& found, Scratch& scratch) const;
  int64_t list_again(int64_t repeats, Scratch& scratch, int32_t* out, float& total_idf_squared) const;

  // In fastText's files each key has the row after that of the key before, going round at the end. Then this
  // is the first key's, and there are no tables to miss the cache in.
  int32_t first_row_ = kNoRow;
  Buffer<KeyGroup> groups_;
  Buffer<int32_t> rows_in_key_order_;
  const float* idf_squared_;
  std::vector<float> folded_idf_squared_;
  Buffer<KeyGroup> word_rows_;
  std::vector<int32_t> run_starts_;  // For each of those.
  Buffer<int32_t> runs_;             // The number of a word's folded rows, and then those.
  int64_t rows_;
  RowPooling pooling_;
};

}  // namespace pyaan
