// Sums each row's gradient without atomics. A few words make up much of any batch, so a long group is first
// summed in stretches, side by side.
#pragma once

#include "cuda/reduce.cuh"
#include "cuda/row_groups.h"

namespace pyaan::cuda {

constexpr int kStretch = 32;

template <class Pass>
using TermOf = decltype(std::declval<Pass>().term(0, 0));

// The terms of those uses in [begin, end) that are of this row.
template <class Pass>
__device__ auto sum_uses(const RowGroups& in, int64_t begin, int64_t end, int32_t row, const Pass& pass,
                         int64_t column) {
  return sum_terms(begin, end, 1, [&](int64_t at) {
    const RowUse use = in.uses[at];
    const auto term = pass.term(use.user, column);
    return use.row == row ? term : TermOf<Pass>{};
  });
}

// Where a group crosses the boundary after stretch s, part 2s is its sum over that stretch if it starts
// there, and part 2s + 1 its sum over the next.
template <int N, class Pass>
PYAAN_KERNEL_WITH_ROOM_FOR(2)
sum_stretches(RowGroups in, int64_t parts, int64_t packs, Layout layout, Pass pass, TermOf<Pass>* sums) {
  const int64_t part = layout.row();
  if (part >= parts) return;
  const int64_t boundary = (part / 2 + 1) * kStretch, begin = part % 2 ? boundary : boundary - kStretch;
  const int32_t row = in.uses[boundary].row;
  if (row == in.limit || in.uses[boundary - 1].row != row) return;
  if (part % 2 == 0 && begin > 0 && in.uses[begin - 1].row == row) return;
  for (int64_t pack = layout.lane(); pack < packs; pack += layout.lanes) {
    sums[part * packs + pack] = sum_uses(in, begin, lesser(begin + kStretch, in.count), row, pass, pack * N);
  }
}

// One group of threads for each row of a sparse gradient, or for each row in use of a dense one.
template <int N, class Pass>
PYAAN_KERNEL_WITH_ROOM_FOR(2)
finish_rows(RowGroups in, GradientRows out, int64_t width, int64_t packs, Layout layout, Pass pass,
            const TermOf<Pass>* sums) {
  const int64_t slot = layout.row();
  const int32_t groups = *in.groups;
  if (slot >= (out.listed ? out.count : groups)) return;
  const int32_t group = groups ? static_cast<int32_t>(slot) % groups : 0;
  const int64_t begin = in.starts[group], end = slot < groups ? in.starts[group + 1] : begin;
  const int32_t row = groups ? in.uses[begin].row : 0;
  if (out.listed && layout.lane() == 0) out.listed[slot] = row;

  const int64_t first = begin / kStretch, last = (end - 1) / kStretch;
  const auto sum = [&](int64_t column) {
    if (last <= first) return sum_uses(in, begin, end, row, pass, column);
    const auto part = [&](int64_t index) { return sums[index * packs + column / N]; };
    return part(2 * first) + sum_terms<sizeof(TermOf<Pass>) <= 16 ? 8 : 4>(
                                 first, last, 1, [&](int64_t s) { return part(2 * s + 1); });
  };
  for (int64_t column = layout.lane() * N; column < width; column += layout.lanes * N) {
    pass.finish(out.listed ? slot : row, row, column, sum);
  }
}

// For each row and each pack of `width` columns, calls pass.finish(the row's place in the gradient, row,
// column, sum), where sum(c) adds up pass.term(user, c) over the row's uses, for any pack c of `term_width`
// columns. A dense gradient must have been cleared.
template <int N, class Pass>
void sum_rows(const char* name, const Stream& stream, RowGroups in, GradientRows out, int64_t width,
              int64_t term_width, Pass pass) {
  const int64_t packs = term_width / N, parts = 2 * (std::max<int64_t>(in.count - 1, 0) / kStretch);
  const auto sums = stream.scratch<TermOf<Pass>>(parts * packs);
  Layout layout = Layout::for_packs(packs);
  launch(name, sum_stretches<N, Pass>, layout.groups_for(parts), stream, in, parts, packs, layout, pass,
         sums.get());
  layout = Layout::for_packs(width / N);
  launch(name, finish_rows<N, Pass>, layout.groups_for(std::min(out.count, in.count)), stream, in, out, width,
         packs, layout, pass, sums.get());
}

}  // namespace pyaan::cuda
