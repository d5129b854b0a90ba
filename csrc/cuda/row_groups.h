// Groups the uses of a table's rows by row, so that each row's gradient is summed in a fixed order.
#pragma once

#include "cuda/stream.h"

namespace pyaan::cuda {

struct alignas(8) RowUse {
  int32_t row;
  int32_t user;  // whatever the gradient's term depends on, such as a position or a text
};

struct RowGroups {
  const RowUse* uses;     // [count], by row and then in their original order
  const int32_t* starts;  // group g is uses[starts[g], starts[g + 1])
  const int32_t* groups;  // their number
  int64_t count, limit;
};

// Where a table's gradient has its rows, as schemas.cpp describes it.
struct GradientRows {
  int64_t* listed;  // [count] for a sparse gradient, and null for a dense one
  int64_t count;
};

struct GroupedRows {
  // A use whose row is `limit` joins no group.
  GroupedRows(const Stream& stream, Scratch<RowUse> unsorted, int64_t count, int64_t limit);

  Scratch<RowUse> uses;
  Scratch<int32_t> starts;
  RowGroups groups;
};

}  // namespace pyaan::cuda
