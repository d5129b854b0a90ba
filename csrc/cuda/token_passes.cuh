// Passes over a matrix with a row for each token. A thread keeps to one pack of columns:
// pass.for_column(column) loads what depends only on those, and returns a function of the row.
#pragma once

#include "cuda/reduce.cuh"
#include "cuda/sentence_conv.h"

namespace pyaan::cuda {

// So many rows are computed before any is stored, so that their loads wait for memory together.
template <int N>
constexpr int kRowsAtOnce = N < 4 ? 4 : 2;

template <class T>
struct Matrix {
  T* data;  // null to store nothing
  int64_t rows, width;

  template <int N>
  __device__ void store(int64_t row, int64_t column, Pack<T, N> values) const {
    if (data) values.store(data + row * width + column);
  }
};

// Calls use(row, value(row)) for this group's turns among the rows [begin, end).
template <int N, class Value, class Use>
__device__ void take_turns(Layout layout, int64_t begin, int64_t end, Value value, Use use) {
  for (int64_t first = begin + layout.group(); first < end; first += kRowsAtOnce<N> * layout.groups) {
    decltype(value(first)) values[kRowsAtOnce<N>];
#pragma unroll
    for (int i = 0; i < kRowsAtOnce<N>; ++i) {
      const int64_t row = first + i * layout.groups;
      values[i] = value(row < end ? row : first);
    }
#pragma unroll
    for (int i = 0; i < kRowsAtOnce<N>; ++i) {
      if (first + i * layout.groups < end) use(first + i * layout.groups, values[i]);
    }
  }
}

template <int N, class T, class Pass>
PYAAN_KERNEL fill_tiles(Matrix<T> out, int64_t tile_rows, Layout layout, Pass pass) {
  const int64_t begin = blockIdx.x * tile_rows, end = lesser<int64_t>(begin + tile_rows, out.rows);
  if (!layout.in_a_group()) return;
  for (int64_t column = layout.lane() * N; column < out.width; column += layout.lanes * N) {
    take_turns<N>(layout, begin, end, pass.for_column(column),
                  [&](int64_t row, Pack<T, N> values) { out.store(row, column, values); });
  }
}

// The row's function returns the pack to store.
template <int N, class T, class Pass>
void fill_rows(const char* name, const Stream& stream, Matrix<T> out, Pass pass) {
  const Layout layout = Layout::for_packs(out.width / N);
  const int64_t tile_rows = 2 * kRowsAtOnce<N> * layout.groups;
  launch(name, fill_tiles<N, T, Pass>, {ceil_div(out.rows, tile_rows)}, stream, out, tile_rows, layout, pass);
}

template <class T, int N>
struct Summed {
  Pack<T, N> stored, term, factor;
};

struct alignas(16) ColumnSums {
  double terms, products;

  __device__ ColumnSums operator+(ColumnSums other) const {
    return {terms + other.terms, products + other.products};
  }
};

template <int N, class T, class Pass>
PYAAN_KERNEL_WITH_ROOM_FOR(N < 4 ? 3 : 2)
sum_tiles(Matrix<T> out, int64_t tile_rows, Layout layout, Pass pass, ColumnSums* by_tile) {
  using Sums = Pair<Pack<double, N>>;
  const int64_t begin = blockIdx.x * tile_rows, end = lesser<int64_t>(begin + tile_rows, out.rows);
  reduce_columns<N>(
      out.width, layout,
      [&](int64_t column) {
        Sums sums = {};
        take_turns<N>(layout, begin, end, pass.for_column(column), [&](int64_t row, Summed<T, N> own) {
          out.store(row, column, own.stored);
          for (int i = 0; i < N; ++i) {
            sums.first[i] += own.term[i];
            sums.second[i] += static_cast<double>(own.term[i]) * own.factor[i];
          }
        });
        return sums;
      },
      [&](int64_t column, Sums sums) {
        for (int i = 0; i < N; ++i) {
          by_tile[blockIdx.x * out.width + column + i] = {sums.first[i], sums.second[i]};
        }
      });
}

// One block per column.
template <class Pass>
PYAAN_KERNEL finish_columns(int64_t tiles, Pass pass, const ColumnSums* by_tile) {
  const ColumnSums own = sum_terms(threadIdx.x, tiles, kBlockSize,
                                   [&](int64_t tile) { return by_tile[tile * gridDim.x + blockIdx.x]; });
  const ColumnSums sums{sum_over_block(own.terms), sum_over_block(own.products)};
  if (threadIdx.x == 0) pass.finish(blockIdx.x, sums);
}

// The row's function returns a Summed. Then pass.finish(column, sums) gets each column's sums of term and of
// term * factor, in double precision and in a fixed order, even if there are no rows.
template <int N, class T, class Pass>
void sum_columns(const char* name, const Stream& stream, Matrix<T> out, Pass pass) {
  const Layout layout = Layout::for_packs(out.width / N);
  const int64_t tile_rows = 3 * kRowsAtOnce<N> * layout.groups, tiles = ceil_div(out.rows, tile_rows);
  const auto by_tile = stream.scratch<ColumnSums>(tiles * out.width);
  launch(name, sum_tiles<N, T, Pass>, {tiles, kBlockSize * N * sizeof(ColumnSums)}, stream, out, tile_rows,
         layout, pass, by_tile.get());
  launch(name, finish_columns<Pass>, {out.width, kWarps * sizeof(double)}, stream, tiles, pass,
         by_tile.get());
}

}  // namespace pyaan::cuda
