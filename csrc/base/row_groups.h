// Groups the uses of a table's rows by row. One thread then owns each row and sums its gradients in a fixed
// order, so there are no races and results repeat exactly.
#pragma once

#include <cstdint>
#include <vector>

namespace pyaan {

struct RowGroups {
  std::vector<int32_t> rows;     // the distinct rows, increasing
  std::vector<int32_t> starts;   // group g is members[starts[g], starts[g + 1])
  std::vector<int32_t> members;  // indices into the input, increasing within a group

  int64_t size() const { return int64_t(rows.size()); }
  const int32_t* members_of(int64_t group) const { return members.data() + starts[group]; }
  int64_t count_of(int64_t group) const { return starts[group + 1] - starts[group]; }
};

// Rows are below `limit`, and negative ones are left out. `count` and `limit` fit in 31 bits.
RowGroups group_rows(const int32_t* rows, int64_t count, int64_t limit);
RowGroups group_rows(const int64_t* rows, int64_t count, int64_t limit);

}  // namespace pyaan
