// Where the gradient of each group of rows goes, in a dense or a sparse gradient of a table.
#pragma once

#include <algorithm>

#include "base/row_groups.h"
#include "torch/workers.h"

namespace pyaan::ops {

template <class T>
struct TableGradient {
  TableGradient(T* values, int64_t count, int64_t width, bool sparse)
      : values(values), count(count), width(width), sparse(sparse) {
    if (values) prefer_huge_pages(values, count * width * sizeof(T));
  }

  T* values;  // [count, width], or null if it is not wanted
  int64_t count, width;
  bool sparse;

  T* of(const RowGroups& groups, int64_t group) const {
    return values + (sparse ? group : groups.rows[group]) * width;
  }

  // Clears this part's share of the rows that belong to no group.
  void clear_unused(const RowGroups& groups, int part, int parts) const {
    if (!values) return;
    const auto clear = [&](int64_t begin, int64_t end) {
      std::fill(values + begin * width, values + end * width, T(0));
    };
    const int64_t first = sparse ? groups.size() : 0;
    const Range mine = share(count - first, part, parts);
    int64_t row = first + mine.begin;
    if (!sparse) {
      auto used = std::lower_bound(groups.rows.begin(), groups.rows.end(), row);
      for (; used != groups.rows.end() && *used < mine.end; row = *used++ + 1) clear(row, *used);
    }
    clear(row, first + mine.end);
  }
};

// A sparse gradient's `count` rows, as schemas.cpp describes them.
inline void list_rows(const RowGroups& groups, int64_t count, int64_t* rows) {
  const int64_t used = groups.size();
  std::copy(groups.rows.begin(), groups.rows.end(), rows);
  for (int64_t i = used; i < count; ++i) rows[i] = used ? rows[i - used] : 0;
}

}  // namespace pyaan::ops
