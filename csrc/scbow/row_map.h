// From a text's keys to its table rows and its scale, in the same way for training and for prediction.
#pragma once

#include <cstdint>
#include <vector>

#include "base/buffer.h"
#include "cpu/row_lookup.h"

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

  struct Found {
    int64_t count;
    float scale;
  };
  // One for each thread. It may serve several maps in turn.
  struct Scratch {
    std::vector<uint8_t> seen;
    std::vector<int32_t> repeats;
    std::vector<uint16_t> counts;
  };
  // Overwrites the keys with their rows.
  Found find(int32_t* keys, int64_t count, Scratch& scratch) const;
  int32_t row_of(int32_t key) const;
  int64_t rows() const { return rows_; }

 private:
  int64_t list_again(int64_t repeats, Scratch& scratch, int32_t* out, float& total_idf_squared) const;

  Buffer<KeyGroup> groups_;
  Buffer<int32_t> rows_in_key_order_;
  const float* idf_squared_;
  int64_t rows_;
  RowPooling pooling_;
};

}  // namespace pyaan
