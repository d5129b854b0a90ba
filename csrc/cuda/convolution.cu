#include "cuda/convolution.h"
#include "cuda/reduce.cuh"
#include "cuda/warp_product.cuh"

namespace pyaan::cuda {
namespace {

// A block's warps stand in two columns of four.
constexpr int kBlockRows = 128;
// The weights' gradient is summed over stretches of the tokens, side by side, in about this many blocks.
constexpr int64_t kBusyBlocks = 264, kShortestStretch = 128;

// Row t is the rows t - radius to t + radius of `data` end to end, with zeros beyond t's sentence.
template <class T>
struct Windows {
  const T* data;
  int pitch, radius;
  const Neighbours* neighbours;
  RowCount rows;

  __host__ __device__ int columns() const { return (2 * radius + 1) * pitch; }

  // A row from `end` on reaches no column.
  __device__ Neighbours reach(int64_t row, int64_t end) const {
    return row >= end ? Neighbours{0, -1} : radius ? neighbours[row] : Neighbours{0, 0};
  }

  __device__ void copy(T* to, int64_t row, int column, Neighbours reach) const {
    const int from_own = column - radius * pitch;
    const bool inside = from_own >= -lesser(reach.before, radius) * pitch &&
                        from_own < (lesser(reach.after, radius) + 1) * pitch;
    start_copy(to, inside ? data + row * pitch + from_own : data, inside);
  }
};

// out = left @ right. Or, transposed, out[s] = the product of left's transpose and right over stretch s of
// their rows.
template <class T>
struct Product {
  Windows<T> left;
  const T* right;
  int width, pitch;  // right's
  int stretches;
  T* out;
};

// What a block holds of both sides at one depth. The pitches keep a warp's reads in different banks.
template <class T, int kTiles, bool kTransposed>
struct Stage {
  using Warp = WarpProduct<T, kTiles>;
  static constexpr int kLeftRows = kTransposed ? Warp::kDepth : kBlockRows;
  static constexpr int kLeftColumns = kTransposed ? kBlockRows : Warp::kDepth, kColumns = 2 * Warp::kColumns;

  T left[kLeftRows][kLeftColumns + (kTransposed ? 8 : 4)];
  T right[Warp::kDepth][kColumns + 8];
};

// One block per tile of the result. The next stage is copied while the warps multiply this one.
template <class T, int kTiles, bool kTransposed>
PYAAN_KERNEL_WITH_ROOM_FOR(2)
multiply_tiles(Product<T> in) {
  using Tile = Stage<T, kTiles, kTransposed>;
  using Warp = typename Tile::Warp;
  constexpr int kPack = 16 / sizeof(T), kLeftPacks = Tile::kLeftColumns / kPack;
  constexpr int kRightPacks = Tile::kColumns / kPack;
  Tile* stages = reinterpret_cast<Tile*>(shared_bytes);

  const int tokens = *in.left.rows.exact, rows = kTransposed ? in.left.columns() : tokens;
  const unsigned across = ceil_div(in.width, Tile::kColumns);
  const unsigned down = kTransposed ? ceil_div(rows, kBlockRows) : gridDim.x;
  const int first_column = blockIdx.x % across * Tile::kColumns;
  const int first_row = blockIdx.x / across % down * kBlockRows, stretch = blockIdx.x / across / down;
  if (first_row >= rows) return;
  const int64_t length = ceil_div(tokens, in.stretches * Warp::kDepth) * Warp::kDepth;
  const int begin = kTransposed ? lesser<int64_t>(stretch * length, tokens) : 0;
  const int end = kTransposed ? lesser<int64_t>(begin + length, tokens) : in.left.columns();

  // Each thread copies a pack of two of the left side's rows.
  const int own_column = threadIdx.x % kLeftPacks * kPack;
  const auto own_row = [](int i) { return static_cast<int>(threadIdx.x + i * kBlockSize) / kLeftPacks; };
  Neighbours reach[2];
  const auto find_reach = [&](int first, int last) {
    for (int i = 0; i < 2; ++i) reach[i] = in.left.reach(int64_t{first} + own_row(i), last);
  };
  const auto copy = [&](Tile& to, int depth) {
    const int top = kTransposed ? depth : first_row, side = kTransposed ? first_row : depth;
    for (int i = 0; i < 2; ++i) {
      in.left.copy(&to.left[own_row(i)][own_column], int64_t{top} + own_row(i), side + own_column, reach[i]);
    }
    if (kTransposed) find_reach(depth + Warp::kDepth, end);
#pragma unroll 1
    for (int pack = threadIdx.x; pack < Warp::kDepth * kRightPacks; pack += kBlockSize) {
      const int k = pack / kRightPacks, column = pack % kRightPacks * kPack;
      const bool inside = k < end - depth && first_column + column < in.pitch;
      const int64_t at = (int64_t{depth} + k) * in.pitch + first_column + column;
      start_copy(&to.right[k][column], in.right + (inside ? at : 0), inside);
    }
  };
  find_reach(kTransposed ? begin : first_row, kTransposed ? end : tokens);
  if (begin < end) copy(stages[0], begin);

  Warp product;
  const int warp = threadIdx.x / kWarpSize, top = warp / 2 * Warp::kRows, side = warp % 2 * Warp::kColumns;
  for (int depth = begin, turn = 0; depth < end; depth += Warp::kDepth, turn ^= 1) {
    finish_copies();
    if (end - depth > Warp::kDepth) copy(stages[turn ^ 1], depth + Warp::kDepth);
    if (top >= rows - first_row || side >= in.width - first_column) continue;
    const Tile& tile = stages[turn];
    product.add(
        [&](int row, int k) { return kTransposed ? tile.left[k][top + row] : tile.left[top + row][k]; },
        [&](int k, int column) { return tile.right[k][side + column]; });
  }

#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int64_t row = int64_t{first_row} + top + Warp::row(i);
    if (row >= rows) break;
    T* out = in.out + (int64_t{stretch} * rows + row) * in.width;
#pragma unroll
    for (int tile = 0; tile < kTiles; ++tile) {
      const int column = first_column + side + Warp::column(tile);
      if (column >= in.width) break;
      if (in.width % 2 == 0) {
        product.sums[i][tile].store(out + column);
      } else {
        out[column] = product.sums[i][tile][0];
        if (column + 1 < in.width) out[column + 1] = product.sums[i][tile][1];
      }
    }
  }
}

// Calls body(integral_constant<tiles>) with the warp's width that wastes the fewest columns, or the widest
// such.
template <class T, class Body>
void with_tiles(int64_t width, Body body) {
  if constexpr (std::is_same_v<T, float>) {
    const auto covered = [&](int tiles) { return ceil_div(width, 16 * tiles) * tiles; };
    if (covered(7) <= std::min(covered(5), covered(4))) return body(std::integral_constant<int, 7>{});
    if (covered(5) <= covered(4)) return body(std::integral_constant<int, 5>{});
  }
  body(std::integral_constant<int, 4>{});
}

// The weights as a product's right side: [window, pitch_of(from), pitch_of(to)]. The gradient by the input is
// a convolution too, from the outputs to the inputs with the taps reversed.
template <class T>
PYAAN_KERNEL arrange_weights(Convolution<T> layer, bool backward, int64_t depth, int64_t pitch, T* out) {
  const int64_t index = thread_index(), tap = index / pitch / depth;
  if (tap >= layer.window) return;
  const int64_t from = index / pitch % depth, to = index % pitch;
  const int64_t input = backward ? to : from, output = backward ? from : to;
  const int64_t at =
      (output * layer.inputs + input) * layer.window + (backward ? layer.window - 1 - tap : tap);
  out[index] = input < layer.inputs && output < layer.outputs ? layer.weight[at] : 0;
}

// A block adds up the stretches of a few neighbouring weights.
template <class T>
PYAAN_KERNEL add_stretches(Convolution<T> layer, Product<T> in, Layout layout, T* grad_weight) {
  const int64_t size = int64_t{in.left.columns()} * in.width, first = int64_t{blockIdx.x} * layout.lanes;
  reduce_columns<1>(
      lesser<int64_t>(layout.lanes, size - first), layout,
      [&](int64_t own) {
        return sum_terms<8>(layout.group(), in.stretches, layout.groups,
                            [&](int64_t stretch) { return in.out[stretch * size + first + own]; });
      },
      [&](int64_t own, T sum) {
        const int64_t row = (first + own) / in.width, output = (first + own) % in.width;
        const int64_t tap = row / in.left.pitch, input = row % in.left.pitch;
        if (input < layer.inputs) grad_weight[(output * layer.inputs + input) * layer.window + tap] = sum;
      });
}

template <class T>
Product<T> product_of(const Convolution<T>& layer, const T* left, int64_t from, const T* right, int64_t to) {
  const Windows<T> windows{left, int(pitch_of(from)), int(layer.window / 2), layer.neighbours, layer.rows};
  return {windows, right, int(to), int(pitch_of(to)), 1, nullptr};
}

template <class T>
void convolve(const Stream& stream, const Convolution<T>& layer, bool backward, const T* input, T* output) {
  const int64_t from = backward ? layer.outputs : layer.inputs, to = backward ? layer.inputs : layer.outputs;
  const int64_t size = layer.window * pitch_of(from) * pitch_of(to);
  const Scratch<T> weights = stream.scratch<T>(size);
  launch("convolution", arrange_weights<T>, threads_for(size), stream, layer, backward, pitch_of(from),
         pitch_of(to), weights.get());
  Product<T> product = product_of<T>(layer, input, from, weights.get(), to);
  product.out = output;
  with_tiles<T>(to, [&](auto tiles) {
    using Tile = Stage<T, tiles.value, false>;
    const int64_t blocks = ceil_div(layer.rows.most, kBlockRows) * ceil_div(to, Tile::kColumns);
    launch("convolution", multiply_tiles<T, tiles.value, false>, {blocks, 2 * sizeof(Tile)}, stream, product);
  });
}

}  // namespace

template <class T>
void Convolution<T>::forward(const Stream& stream, const T* input, T* output) const {
  convolve(stream, *this, false, input, output);
}

template <class T>
void Convolution<T>::input_gradient(const Stream& stream, const T* grad_output, T* grad_input) const {
  convolve(stream, *this, true, grad_output, grad_input);
}

template <class T>
void Convolution<T>::weight_gradient(const Stream& stream, const T* input, const T* grad_output,
                                     T* grad_weight) const {
  Product<T> product = product_of(*this, input, inputs, grad_output, outputs);
  const int64_t size = product.left.columns() * outputs;
  with_tiles<T>(outputs, [&](auto tiles) {
    using Tile = Stage<T, tiles.value, true>;
    const int64_t blocks = ceil_div(product.left.columns(), kBlockRows) * ceil_div(outputs, Tile::kColumns);
    product.stretches = std::max<int64_t>(std::min(kBusyBlocks / blocks, rows.most / kShortestStretch), 1);
    const Scratch<T> sums = stream.scratch<T>(product.stretches * size);
    product.out = sums.get();
    launch("convolution", multiply_tiles<T, tiles.value, true>,
           {product.stretches * blocks, 2 * sizeof(Tile)}, stream, product);
    const Layout layout = Layout::for_packs(2 * kWarpSize);
    launch("convolution", add_stretches<T>, {ceil_div(size, layout.lanes), kBlockSize * sizeof(T)}, stream,
           *this, product, layout, grad_weight);
  });
}

template struct Convolution<float>;
template struct Convolution<double>;

}  // namespace pyaan::cuda
