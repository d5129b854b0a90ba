#include "scbow/row_map.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "base/layout.h"
#include "base/parallel.h"
#include "cpu/rows.h"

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
  return runs_.size() ? unfold(whole, scratch) : whole;
}

void RowMap::fold_char_ngrams(const FeatureSpec& spec, const Vocabulary& words, int threads) {
  if (!spec.folded || !spec.max_chars) return;
  struct Word {
    int32_t row;
    float idf_squared;
  };
  struct Part {
    std::vector<Word> words;
    std::vector<int32_t> runs;
  };
  constexpr int64_t kPart = 2048;
  std::vector<Part> parts((words.size() + kPart - 1) / kPart);
  parallel_ranges(words.size(), kPart, threads, [&](Range ids, int) {
    KeyMaker maker(spec);
    Part part;
    for (auto id = int32_t(ids.begin); id < ids.end; ++id) {
      Word word{row_of(spec.buckets + id), 0};
      if (word.row == kNoRow) continue;
      const int64_t keys = maker.char_ngrams_of(words.word(id)), found = look_up(maker.keys(), keys);
      row_kernels().f32.sum(idf_squared_, 1, maker.keys(), found, nullptr, &word.idf_squared);
      part.words.push_back(word);
      part.runs.push_back(int32_t(found));
      part.runs.insert(part.runs.end(), maker.keys(), maker.keys() + found);
    }
    parts[ids.begin / kPart] = std::move(part);
  });

  word_rows_ = Buffer<KeyGroup>(rows_ / 32 + 1);
  int64_t total = 0;
  for (const Part& part : parts) {
    total += int64_t(part.runs.size());
    for (const Word& word : part.words) word_rows_[word.row / 32].present |= 1u << word.row % 32;
  }
  if (total > INT32_MAX) throw std::invalid_argument("there are too many words: raise min_count");
  uint32_t before = 0;
  for (int64_t i = 0; i < word_rows_.size(); ++i)
    word_rows_[i].before = std::exchange(before, before + __builtin_popcount(word_rows_[i].present));
  run_starts_.resize(before + 1);
  runs_ = Buffer<int32_t>(total + kPadding);
  folded_idf_squared_.assign(idf_squared_, idf_squared_ + rows_);
  int32_t start = 0;
  for (const Part& part : parts) {
    std::copy(part.runs.begin(), part.runs.end(), &runs_[start]);
    for (const auto [row, idf_squared] : part.words) {
      const KeyGroup group = word_rows_[row / 32];
      run_starts_[group.before + __builtin_popcount(group.present & ((1u << row % 32) - 1))] = start;
      folded_idf_squared_[row] += idf_squared;
      start += 1 + runs_[start];
    }
  }
  idf_squared_ = folded_idf_squared_.data();
}

RowMap::Found RowMap::unfold(const Found& found, Scratch& scratch) const {
  scratch.runs.assign(found.rows, found.rows + found.count);
  int32_t* starts = scratch.runs.data();
  const int64_t words = row_lookup_kernels().find(word_rows_.data(), run_starts_.data(), starts, found.count);
  int64_t total = found.count;
  for (int64_t i = 0; i < words; ++i)
    total += runs_[starts[i]], __builtin_prefetch(&runs_[starts[i] + kPadding]);
  if (int64_t(scratch.unfolded.size()) < total + kPadding)
    scratch.unfolded.resize(total + total / 2 + kPadding);
  int32_t* out = std::copy_n(found.rows, found.count, scratch.unfolded.data());
  for (int64_t i = 0; i < words; ++i) {
    const int32_t *run = &runs_[starts[i] + 1], size = run[-1];
    int32_t at = 0;
    do {  // In whole blocks, of which most words need one.
      std::memcpy(out + at, run + at, kPadding * sizeof(int32_t));
    } while ((at += kPadding) < size);
    out += size;
  }
  return {scratch.unfolded.data(), total, found.scale};
}

std::vector<int32_t> RowMap::folded_into(int32_t row) const {
  if (!runs_.size()) return {};
  Scratch scratch;
  const Found all = unfold({&row, 1, 0}, scratch);
  return {all.rows + 1, all.rows + all.count};
}

float RowMap::squared_length(const Found& found, const float* idf_squared, Scratch& scratch) const {
  if (!runs_.size()) return 1;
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
