// Sums each row's gradient without atomics, in balanced work: a few words make up much of any
// batch, so groups take equal stretches of the sorted entries, not a row each.
#pragma once

#include "cuda/indices.h"
#include "cuda/search.cuh"

namespace pyaan::cuda {

// A run belongs to the stretch in which it starts, which writes its sum to the destination. What a
// stretch adds to an earlier one's run waits in `carries`.
template <class T, int N, class Term>
PYAAN_KERNEL sum_stretches(Runs runs, int64_t stretches, int64_t width, Layout layout, Term term, T* sums,
                           T* carries) {
  const int64_t stretch = layout.row();
  if (stretch >= stretches) return;
  const int64_t begin = stretch * Runs::kStretch;
  const int64_t end = begin + Runs::kStretch < runs.count ? begin + Runs::kStretch : runs.count;
  const int64_t inherited = begin > 0 ? runs.destinations[begin - 1] : -1;
  for (int64_t column = layout.lane() * N; column < width; column += layout.lanes * N) {
    Pack<T, N> sum = {};
    for (int64_t index = begin; index < end; ++index) {
      const int64_t destination = runs.destinations[index];
      if (destination < 0) continue;
      sum = sum + term(runs.entries[index], column);
      if (index + 1 < end && runs.destinations[index + 1] == destination) continue;
      T* row = destination == inherited ? carries + stretch * width : sums + destination * width;
      sum.store(row + column);
      sum = {};
    }
  }
}

// The owner of each run that outlasts its stretch adds the carries, in order.
template <class T, int N>
PYAAN_KERNEL add_carries(Runs runs, int64_t stretches, int64_t width, Layout layout, T* sums,
                         const T* carries) {
  const int64_t stretch = layout.row();
  if (stretch >= stretches - 1) return;
  const int64_t begin = stretch * Runs::kStretch;
  const int64_t destination = runs.destinations[begin + Runs::kStretch];
  if (destination < 0 || runs.destinations[begin + Runs::kStretch - 1] != destination) return;
  if (begin > 0 && runs.destinations[begin - 1] == destination) return;

  const int64_t last = last_at_most(runs.destinations, runs.count, destination) / Runs::kStretch;
  for (int64_t column = layout.lane() * N; column < width; column += layout.lanes * N) {
    T* total = sums + destination * width + column;
    auto sum = Pack<T, N>::load(total);
#pragma unroll 8
    for (int64_t later = stretch + 1; later <= last; ++later) {
      sum = sum + Pack<T, N>::load(carries + later * width + column);
    }
    sum.store(total);
  }
}

// sums[destination] = the sum of term(entry, column) over the run; other rows are left as they are.
template <int N, class T, class Term>
void sum_runs(const char* name, Stream stream, int64_t width, Term term, RunSums<T> out) {
  const auto [runs, sums, carries] = out;
  const Layout layout = Layout::for_packs(width / N);
  const int64_t stretches = runs.stretches();
  const Grid grid = layout.groups_for(stretches);
  launch(name, sum_stretches<T, N, Term>, grid, stream, runs, stretches, width, layout, term, sums, carries);
  launch(name, add_carries<T, N>, grid, stream, runs, stretches, width, layout, sums, carries);
}

}  // namespace pyaan::cuda
