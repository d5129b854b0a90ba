#include "scbow/row_map.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "base/parallel.h"

namespace pyaan {

RowMap::RowMap(const int32_t* row_of_key, int64_t keys, const float* idf_squared, int64_t rows,
               RowPooling pooling, int threads)
    : groups_((keys + 31) / 32), idf_squared_(idf_squared), rows_(rows), pooling_(pooling) {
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

RowMap::Found RowMap::find(int32_t* keys, int64_t count, Scratch& scratch) const {
  const RowLookupKernels& kernels = row_lookup_kernels();
  const int64_t found = kernels.find(groups_.data(), rows_in_key_order_.data(), keys, count);
  if (pooling_ == RowPooling::mean || pooling_ == RowPooling::mean_of_known) {
    return {found, 1.f / float(std::max<int64_t>(pooling_ == RowPooling::mean ? count : found, 1))};
  }
  if (int64_t(scratch.seen.size()) <= rows_ / 8) scratch.seen.resize(rows_ / 8 + 1);
  if (int64_t(scratch.repeats.size()) < found) scratch.repeats.resize(2 * found);
  float total_idf_squared;
  int64_t listed = kernels.drop_repeats(keys, found, scratch.repeats.data(), scratch.seen.data(),
                                        idf_squared_, &total_idf_squared);
  if (pooling_ == RowPooling::tf_idf)
    listed += list_again(found - listed, scratch, keys + listed, total_idf_squared);
  return {listed, total_idf_squared > 0 ? 1 / std::sqrt(total_idf_squared) : 0};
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

int32_t RowMap::row_of(int32_t key) const {
  return row_lookup_kernels().find(groups_.data(), rows_in_key_order_.data(), &key, 1) ? key : kNoRow;
}

}  // namespace pyaan
