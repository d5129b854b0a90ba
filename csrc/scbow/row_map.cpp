#include "scbow/row_map.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>

#include "base/layout.h"
#include "base/parallel.h"

namespace pyaan {

RowMap::RowMap(const int32_t* row_of_key, int64_t keys, const float* idf_squared, int64_t rows,
               RowPooling pooling, int threads)
    : idf_squared_(idf_squared), rows_(rows), pooling_(pooling) {
  const auto jumps = [=](int64_t row, int64_t next) { return next != (row + 1 == rows ? 0 : row + 1); };
  if (keys && keys == rows && 0 <= row_of_key[0] && row_of_key[0] < rows &&
      std::adjacent_find(row_of_key, row_of_key + keys, jumps) == row_of_key + keys) {
    first_row_ = row_of_key[0];
    return;
  }
  groups_ = Buffer<KeyGroup>((keys + 31) / 32);
  constexpr int64_t kPart = 1 << 13;  // Groups.
  const int64_t parts = (groups_.size() + kPart - 1) / kPart;
  std::vector<uint32_t> before(parts + 1);
  parallel_ranges(groups_.size(), kPart, threads, [&](Range part, int) {
    uint32_t bit[32], in_part = 0;  // From a table, the bits vectorise without variable shifts.
    for (int i = 0; i < 32; ++i) bit[i] = 1u << i;
    for (int64_t group = part.begin; group < part.end; ++group) {
      const int32_t* row = row_of_key + 32 * group;
      uint32_t present = 0;
      for (int64_t i = 0, size = std::min<int64_t>(32, keys - 32 * group); i < size; ++i) {
        present |= bit[i] & -uint32_t(row[i] != kNoRow);
        in_part += row[i] != kNoRow;
      }
      groups_[group].present = present;
    }
    before[part.begin / kPart + 1] = in_part;
  });
  for (int64_t part = 0; part < parts; ++part) before[part + 1] += before[part];
  rows_in_key_order_ = Buffer<int32_t>(before[parts]);
  parallel_ranges(groups_.size(), kPart, threads, [&](Range part, int) {
    uint32_t place = before[part.begin / kPart];
    for (int64_t group = part.begin; group < part.end; ++group) {
      groups_[group].before = place;
      for (uint32_t left = groups_[group].present; left; left &= left - 1) {
        const int32_t row = rows_in_key_order_[place++] = row_of_key[32 * group + __builtin_ctz(left)];
        if (row < 0 || row >= rows) throw std::invalid_argument("a feature's row lies outside the table");
      }
    }
  });
}

int64_t RowMap::look_up(int32_t* keys, int64_t count) const {
  if (first_row_ == kNoRow)
    return row_lookup_kernels().find(groups_.data(), rows_in_key_order_.data(), keys, count);
  const int32_t first = first_row_, turn = int32_t(rows_ - first);
  for (int64_t i = 0; i < count; ++i) keys[i] += keys[i] < turn ? first : -turn;
  return count;
}

RowMap::Found RowMap::find(int32_t* keys, int64_t count, Scratch& scratch) const {
  const RowLookupKernels& kernels = row_lookup_kernels();
  const int64_t found = look_up(keys, count);
  if (pooling_ == RowPooling::mean || pooling_ == RowPooling::mean_of_known) {
    return {keys, found, 1.f / float(std::max<int64_t>(pooling_ == RowPooling::mean ? count : found, 1))};
  }
  if (int64_t(scratch.seen.size()) <= rows_ / 8) scratch.seen.resize(rows_ / 8 + 1);
  if (int64_t(scratch.repeats.size()) < found) scratch.repeats.resize(2 * found);
  float total_idf_squared;
  int64_t listed = kernels.drop_repeats(keys, found, scratch.repeats.data(), scratch.seen.data(),
                                        idf_squared_, &total_idf_squared);
  if (pooling_ == RowPooling::tf_idf)
    listed += list_again(found - listed, scratch, keys + listed, total_idf_squared);
  const Found whole{keys, listed, total_idf_squared > 0 ? 1 / std::sqrt(total_idf_squared) : 0};
  return run_of_row_.size() ? unfold(whole, scratch) : whole;
}

void RowMap::fold_char_ngrams(const FeatureSpec& spec, const Vocabulary& words) {
  if (!spec.folded || !spec.max_chars) return;
  folded_idf_squared_.assign(idf_squared_, idf_squared_ + rows_);
  run_of_row_ = Buffer<Run>(rows_);
  KeyMaker maker(spec);
  for (int32_t id = 0; id < words.size(); ++id) {
    if (id % 4096 == 0) poll_interrupt();
    const int32_t row = row_of(spec.buckets + id);
    if (row == kNoRow) continue;
    const int64_t keys = maker.char_ngrams_of(words.word(id));
    const int64_t found = look_up(maker.keys(), keys);
    if (folded_rows_.size() + found > INT32_MAX)
      throw std::invalid_argument("there are too many words: raise min_count");
    run_of_row_[row] = {uint32_t(folded_rows_.size()), uint32_t(found)};
    folded_rows_.insert(folded_rows_.end(), maker.keys(), maker.keys() + found);
    for (int64_t i = 0; i < found; ++i) folded_idf_squared_[row] += idf_squared_[maker.keys()[i]];
  }
  folded_rows_.resize(folded_rows_.size() + kPadding);
  idf_squared_ = folded_idf_squared_.data();
}

RowMap::Found RowMap::unfold(const Found& found, Scratch& scratch) const {
  int64_t total = found.count;
  for (int64_t i = 0; i < found.count; ++i) {
    total += run_of_row_[found.rows[i]].size;
    __builtin_prefetch(&folded_rows_[run_of_row_[found.rows[i]].begin]);
  }
  if (int64_t(scratch.unfolded.size()) < total + kPadding)
    scratch.unfolded.resize(total + total / 2 + kPadding);
  int32_t* out = std::copy_n(found.rows, found.count, scratch.unfolded.data());
  for (int64_t i = 0; i < found.count; ++i) {
    const Run run = run_of_row_[found.rows[i]];
    // In whole blocks, which most words fit into.
    for (uint32_t at = 0; at < run.size; at += kPadding)
      std::memcpy(out + at, &folded_rows_[run.begin + at], kPadding * sizeof(int32_t));
    out += run.size;
  }
  return {scratch.unfolded.data(), total, found.scale};
}

std::vector<int32_t> RowMap::folded_into(int32_t row) const {
  if (!run_of_row_.size()) return {};
  const int32_t* first = &folded_rows_[run_of_row_[row].begin];
  return {first, first + run_of_row_[row].size};
}

float RowMap::squared_length(const Found& found, const float* idf_squared, Scratch& scratch) const {
  if (!run_of_row_.size()) return 1;
  scratch.counts.resize(rows_);
  uint16_t* counts = scratch.counts.data();
  float total = 0;
  for (const int32_t* row = found.rows; row < found.rows + found.count; ++row) {
    total += idf_squared[*row] * float(2 * counts[*row] + 1);
    counts[*row] += counts[*row] < UINT16_MAX;
  }
  for (int64_t i = 0; i < found.count; ++i) counts[found.rows[i]] = 0;
  return total * found.scale * found.scale;
}

// A row that is listed k times weighs k times as much, so no weight has to be stored for each occurrence.
int64_t RowMap::list_again(int64_t repeats, Scratch& scratch, int32_t* out, float& total_idf_squared) const {
  if (repeats && int64_t(scratch.counts.size()) < rows_) scratch.counts.resize(rows_);
  const int32_t* rows = scratch.repeats.data();
  uint16_t* counts = scratch.counts.data();
  int64_t listed = 0;
  float added = 0;
  for (int64_t i = 0; i < repeats; ++i) {
    const int32_t row = out[listed] = rows[i];
    const uint32_t occurrence = 1 + (counts[row] += counts[row] < UINT16_MAX - 1);
    const bool again = (occurrence & (occurrence - 1)) == 0;
    // The square of its weight goes from k^2 to (k + 1)^2.
    added += idf_squared_[row] * float(again * (2 * __builtin_ctz(occurrence) + 1));
    listed += again;
  }
  for (int64_t i = 0; i < repeats; ++i) counts[rows[i]] = 0;
  total_idf_squared += added;
  return listed;
}

int32_t RowMap::row_of(int32_t key) const { return look_up(&key, 1) ? key : kNoRow; }

}  // namespace pyaan
