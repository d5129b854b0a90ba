// Adam on the rows of a sparse gradient. Each thread owns its share of the distinct rows.
#pragma once

#include "base/row_groups.h"
#include "cpu/rows.h"
#include "cpu/sparse_adam.h"
#include "torch/workers.h"

namespace pyaan::ops {

// `groups` groups the rows of `grads` by the row of the table that they belong to.
template <class T>
void sparse_adam_step(const AdamStep& step, const AdamTable<T>& table, const RowGroups& groups,
                      const T* grads, const Workers& workers) {
  constexpr int64_t kLookAhead = 4, kRowCost = 6;
  const auto sum = row_kernels().of<T>().sum;
  const auto update_row = adam_kernels().of<T>().update_row;
  const int64_t D = table.width;
  const int parts = workers.parts_for(kLoadCost * D * (groups.starts.back() + kRowCost * groups.size()));
  const Scratch<T> sums(parts, padded(D));
  workers.run(parts, [&](int part) {
    for (const Range mine : deal_groups(groups, part, parts, kRowCost)) {
      for (int64_t g = mine.begin; g < mine.end; ++g) {
        if (g + kLookAhead < mine.end) {
          const int64_t ahead = groups.rows[g + kLookAhead] * D;
          for (const T* array : {table.values, table.mean, table.variance}) prefetch_row(array + ahead, D);
        }
        const T* grad = grads + *groups.members_of(g) * D;
        if (groups.count_of(g) > 1) {
          sum(grads, D, groups.members_of(g), groups.count_of(g), nullptr, sums[part]);
          grad = sums[part];
        }
        const int64_t at = groups.rows[g] * D;
        update_row(step, grad, D, table.values + at, table.mean + at, table.variance + at);
      }
    }
  });
}

}  // namespace pyaan::ops
