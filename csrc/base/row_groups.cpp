#include "base/row_groups.h"

#include <algorithm>
#include <utility>

namespace pyaan {
namespace {

// The counters of one pass fit in the first-level cache.
constexpr int kMaxDigitBits = 12;

// A stable radix sort of (row, index) pairs by row. Its cost does not grow with the table.
void sort_by_row(std::vector<uint64_t>& pairs, int64_t limit) {
  int bits = 1;
  while ((int64_t{1} << bits) < limit) ++bits;
  const int passes = (bits + kMaxDigitBits - 1) / kMaxDigitBits, digit_bits = (bits + passes - 1) / passes;
  const uint64_t mask = (uint64_t{1} << digit_bits) - 1;
  std::vector<uint64_t> sorted(pairs.size());
  std::vector<uint32_t> next(mask + 1);
  for (int shift = 32; shift < 32 + bits; shift += digit_bits) {
    std::fill(next.begin(), next.end(), 0);
    for (const uint64_t pair : pairs) ++next[pair >> shift & mask];
    uint32_t start = 0;
    for (uint32_t& count : next) start += std::exchange(count, start);
    for (const uint64_t pair : pairs) sorted[next[pair >> shift & mask]++] = pair;
    pairs.swap(sorted);
  }
}

template <class Row>
RowGroups group(const Row* rows, int64_t count, int64_t limit) {
  std::vector<uint64_t> pairs(count);
  int64_t used = 0;
  for (int64_t i = 0; i < count; ++i) {
    pairs[used] = uint64_t(rows[i]) << 32 | uint64_t(i);
    used += rows[i] >= 0;
  }
  pairs.resize(used);
  sort_by_row(pairs, limit);

  RowGroups groups;
  groups.members.resize(used);
  groups.rows.resize(std::min(used, limit) + 1);
  groups.starts.resize(groups.rows.size());
  // Whether a row is new cannot be predicted, so every pair is written and only new rows move the end.
  int64_t size = 0;
  int32_t previous = -1;
  for (int64_t i = 0; i < used; ++i) {
    const auto row = int32_t(pairs[i] >> 32);
    groups.members[i] = int32_t(uint32_t(pairs[i]));
    groups.rows[size] = row;
    groups.starts[size] = int32_t(i);
    size += row != std::exchange(previous, row);
  }
  groups.starts[size] = int32_t(used);
  groups.rows.resize(size);
  groups.starts.resize(size + 1);
  return groups;
}

}  // namespace

RowGroups group_rows(const int32_t* rows, int64_t count, int64_t limit) { return group(rows, count, limit); }
RowGroups group_rows(const int64_t* rows, int64_t count, int64_t limit) { return group(rows, count, limit); }

}  // namespace pyaan
