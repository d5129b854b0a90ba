// From a text's keys to its table rows and its scale, in the same way for training and for prediction.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

namespace pyaan {

constexpr int32_t kNoRow = -1;

// How a text's rows combine. Its hidden vector is scale * (the sum of its rows).
enum class Pooling {
  mean,           // scale = 1 / keys. A key without a row is a zero row that counts.
  mean_of_known,  // scale = 1 / rows, as in fastText's pruned models.
  idf,            // Each row once, and scale = 1 / sqrt(the sum of their gains): unit length.
};

struct RowMap {
  const int32_t* row_of_key;
  const float* gain;
  int64_t rows;
  Pooling pooling;
};

// One per thread.
class RowFinder {
 public:
  struct Found {
    int64_t count;
    float scale;
  };

  // Overwrites the keys with their rows.
  Found find(const RowMap& map, int32_t* keys, int64_t key_count) {
    // The look-ups miss the cache, so they get a loop to themselves in which many are in flight at once.
    for (int64_t i = 0; i < key_count; ++i) keys[i] = map.row_of_key[keys[i]];
    int64_t count = 0;
    for (int64_t i = 0; i < key_count; ++i) {
      const int32_t row = keys[count] = keys[i];
      count += row != kNoRow;
    }
    if (map.pooling == Pooling::idf) return without_repeats(map, keys, count);
    return {count, 1.f / float(std::max<int64_t>(map.pooling == Pooling::mean ? key_count : count, 1))};
  }

 private:
  Found without_repeats(const RowMap& map, int32_t* rows, int64_t count) {
    if (++text_ == 0 || int64_t(last_text_.size()) < map.rows) {
      last_text_.assign(std::max<int64_t>(map.rows, last_text_.size()), 0);
      text_ = 1;
    }
    uint16_t* const last_text = last_text_.data();
    const uint16_t text = text_;
    int64_t kept = 0;
    for (int64_t i = 0; i < count; ++i) {
      const int32_t row = rows[kept] = rows[i];
      __builtin_prefetch(map.gain + row);
      kept += last_text[row] != text;
      last_text[row] = text;
    }
    float even = 0, odd = kept % 2 ? map.gain[rows[kept - 1]] : 0;
    for (int64_t i = 0; i + 1 < kept; i += 2) even += map.gain[rows[i]], odd += map.gain[rows[i + 1]];
    return {kept, even + odd > 0 ? 1 / std::sqrt(even + odd) : 0};
  }

  std::vector<uint16_t> last_text_;  // Per row, the text that last had it. This spares clearing a set.
  uint16_t text_ = 0;
};

}  // namespace pyaan
