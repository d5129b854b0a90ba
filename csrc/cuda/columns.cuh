// Two sums per column over all tokens of a batch, in double precision and in a fixed order.
#pragma once

#include "cuda/reduce.cuh"
#include "cuda/sentence_conv.h"

namespace pyaan::cuda {

template <int N>
using ColumnSums = Pair<Pack<double, N>>;

template <class T, int N>
__device__ Pack<double, N> widen(Pack<T, N> values) {
  Pack<double, N> wide;
  for (int i = 0; i < N; ++i) wide[i] = values[i];
  return wide;
}

// One block per tile of rows.
template <int N, class Pass>
PYAAN_KERNEL sum_tiles(int64_t rows, int64_t width, Layout layout, Pass pass, double* partials) {
  const int64_t tile = blockIdx.x, begin = tile * kTileRows;
  reduce_rows<N>(begin, begin + kTileRows < rows ? begin + kTileRows : rows, width, layout, pass,
                 [&](int64_t column, ColumnSums<N> sums) {
                   sums.first.store(partials + 2 * tile * width + column);
                   sums.second.store(partials + (2 * tile + 1) * width + column);
                 });
}

// One warp per column.
template <class Pass>
PYAAN_KERNEL finish_columns(int64_t tiles, int64_t width, Pass pass, const double* partials) {
  const int64_t column = thread_index() / kWarpSize;
  if (column >= width) return;
  double first = 0, second = 0;
  for (int64_t tile = threadIdx.x % kWarpSize; tile < tiles; tile += kWarpSize) {
    first += partials[2 * tile * width + column];
    second += partials[(2 * tile + 1) * width + column];
  }
  first = sum_over_lanes(first);
  second = sum_over_lanes(second);
  if (threadIdx.x % kWarpSize == 0) pass.finish(column, first, second);
}

// Calls pass(row, column) once for each pack, to get its two terms, and then pass.finish(column,
// first sum, second sum) once for each column, even if there are no rows.
template <int N, class Pass>
void sum_columns(const char* name, Stream stream, int64_t rows, int64_t width, Pass pass, double* partials) {
  const int64_t tiles = column_tiles(rows);
  launch(name, sum_tiles<N, Pass>, {tiles, sizeof(ColumnSums<N>)}, stream, rows, width,
         Layout::for_packs(width / N), pass, partials);
  launch(name, finish_columns<Pass>, threads_for(width * kWarpSize), stream, tiles, width, pass, partials);
}

}  // namespace pyaan::cuda
