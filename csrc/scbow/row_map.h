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
  idf,            // Each row once, and scale = 1 / sqrt(the sum of their gains): unit length.
};

class RowMap {
 public:
  // Throws if a row lies outside the table. It copies `row_of_key`, compactly, but `gain` must outlive it.
  RowMap(const int32_t* row_of_key, int64_t keys, const float* gain, int64_t rows, RowPooling pooling,
         int threads);

  struct Found {
    int64_t count;
    float scale;
  };
  // Overwrites the keys with their rows. `scratch` belongs to the calling thread.
  Found find(int32_t* keys, int64_t count, std::vector<uint8_t>& scratch) const;
  int32_t row_of(int32_t key) const;
  int64_t rows() const { return rows_; }

 private:
  Buffer<KeyGroup> groups_;
  Buffer<int32_t> rows_in_key_order_;
  const float* gain_;
  int64_t rows_;
  RowPooling pooling_;
};

}  // namespace pyaan
