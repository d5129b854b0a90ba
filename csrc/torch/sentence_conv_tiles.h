// With a dropout mask per token, no two tokens share any work. Windows of three then go through
// cpu/winograd.h, which about halves the matrix products. A tile is up to four positions of one sentence.
#pragma once

#include "cpu/winograd.h"
#include "torch/sentence_conv_problem.h"

namespace pyaan::ops {

constexpr int64_t kTilesPerBlock = 48;
// A block's inputs reach one position beyond it on either side.
constexpr int64_t kTiledInputs = kTilesPerBlock * kTileOutputs + 2;

// Sentences of a word or two would waste most of their tiles.
template <class T>
bool uses_tiles(const ConvProblem<T>& p) {
  if (p.shares_words() || p.window != 3) return false;
  int64_t tiles = 0;
  for (int64_t s = 0; s < p.sentences; ++s) {
    tiles += (p.offsets[s + 1] - p.offsets[s] + kTileOutputs - 1) / kTileOutputs;
  }
  return tiles * kTilePoints < p.positions * p.window;
}

// The filters at each point: [E, H] for the forward pass, and [H, E] for the backward.
template <class T>
std::vector<PackedMatrix<T>> filters_by_point(const ConvProblem<T>& p, const T* by_tap, bool backward) {
  const int64_t E = p.width, H = p.filters;
  const Scratch<T> points(kTilePoints, H * E);
  const T* from[] = {by_tap, by_tap + H * E, by_tap + 2 * H * E};
  T* to[] = {points[0], points[1], points[2], points[3], points[4], points[5]};
  winograd_kernels().of<T>().filters(from, to, H * E);
  std::vector<PackedMatrix<T>> packed;
  for (const T* point : to) {
    packed.push_back(backward ? PackedMatrix<T>({point, E, 1}, H, E) : PackedMatrix<T>({point, 1, E}, E, H));
  }
  return packed;
}

// From [points, E, padded(H)] to [E, padded(3 * H)].
template <class T>
void filter_gradient_by_tap(const ConvProblem<T>& p, const T* by_point, T* by_tap) {
  const int64_t H = p.filters;
  for (int64_t e = 0; e < p.width; ++e, by_tap += padded(p.tap_count())) {
    const T* from[kTilePoints];
    for (int point = 0; point < kTilePoints; ++point)
      from[point] = by_point + (point * p.width + e) * padded(H);
    T* to[] = {by_tap, by_tap + H, by_tap + 2 * H};
    winograd_kernels().of<T>().grad_filters(from, to, H);
  }
}

// One thread's block of tiles. Its `inputs` are padded rows for the positions reach(), and its `conv` has
// rows of H values for the positions covered().
template <class T>
class TileBlock {
 public:
  TileBlock(const ConvProblem<T>& p, const Windows& windows)
      : E_(p.width),
        H_(p.filters),
        windows_(windows),
        kernels_(winograd_kernels().of<T>()),
        inputs_(kTilePoints, kTilesPerBlock * padded(E_)),
        outputs_(kTilePoints, kTilesPerBlock * padded(H_)),
        zeros_(std::max(E_, H_)),
        discarded_(std::max(E_, H_)) {
    std::fill(outputs_[0], outputs_[kTilePoints], T(0));  // the products read the padding
  }

  // Takes the next tiles of the positions [first, end), which ends with a sentence.
  void advance(int64_t first, int64_t end) {
    for (count_ = 0; count_ < kTilesPerBlock && first < end; ++count_) {
      const int64_t* sentence = windows_.offsets + windows_.sentence_of[first];
      const int64_t stop = std::min(first + kTileOutputs, sentence[1]);
      tiles_[count_] = {{first, stop}, {std::max(sentence[0], first - 1), std::min(sentence[1], stop + 1)}};
      first = stop;
    }
  }

  Range covered() const { return {tiles_[0].covered.begin, tiles_[count_ - 1].covered.end}; }
  Range reach() const { return {tiles_[0].reach.begin, tiles_[count_ - 1].reach.end}; }

  void convolve(const T* inputs, const std::vector<PackedMatrix<T>>& filters, T* conv) {
    transform_inputs(inputs);
    for (int point = 0; point < kTilePoints; ++point) {
      filters[point].multiply(inputs_[point], padded(E_), count_, outputs_[point], padded(H_));
    }
    for (int64_t i = 0; i < count_; ++i) {
      kernels_.outputs(points(outputs_, i).data(), output_rows(i, conv, discarded_.data()).data(), H_);
    }
  }

  // The backward pass starts here, and goes on with either or both of the next two, in their order.
  void take_gradient(const T* grad_conv) {
    for (int64_t i = 0; i < count_; ++i) {
      kernels_.grad_outputs(output_rows<const T>(i, grad_conv, zeros_.data()).data(),
                            points(outputs_, i).data(), H_);
    }
  }

  // by_point is [points, E, padded(H)].
  void add_filter_gradient(const T* inputs, T* by_point) {
    transform_inputs(inputs);
    for (int point = 0; point < kTilePoints; ++point, by_point += E_ * padded(H_)) {
      product_kernels().of<T>().accumulate({inputs_[point], 1, padded(E_)}, {outputs_[point], padded(H_)}, E_,
                                           count_, H_, {by_point, padded(H_)});
    }
  }

  void input_gradient(const std::vector<PackedMatrix<T>>& filters, T* grad_inputs) {
    for (int point = 0; point < kTilePoints; ++point) {
      filters[point].multiply(outputs_[point], padded(H_), count_, inputs_[point], padded(E_));
    }
    std::fill_n(grad_inputs, reach().size() * padded(E_), T(0));
    for (int64_t i = 0; i < count_; ++i) {
      kernels_.grad_inputs(points(inputs_, i).data(), input_rows(i, grad_inputs, discarded_.data()).data(),
                           E_);
    }
  }

 private:
  struct Tile {
    Range covered, reach;
  };

  void transform_inputs(const T* inputs) {
    for (int64_t i = 0; i < count_; ++i) {
      kernels_.inputs(input_rows<const T>(i, inputs, zeros_.data()).data(), points(inputs_, i).data(), E_);
    }
  }

  static std::array<T*, kTilePoints> points(const Scratch<T>& by_point, int64_t tile) {
    std::array<T*, kTilePoints> rows;
    for (int point = 0; point < kTilePoints; ++point)
      rows[point] = by_point[point] + tile * (by_point.stride() / kTilesPerBlock);
    return rows;
  }

  // A tile's rows, with `outside` for the positions beyond its sentence.
  template <class Value>
  std::array<Value*, kTilePoints> input_rows(int64_t tile, Value* inputs, Value* outside) const {
    const auto [covers, reaches] = tiles_[tile];
    std::array<Value*, kTilePoints> rows;
    for (int64_t j = 0, t = covers.begin - 1; j < kTilePoints; ++j, ++t) {
      rows[j] = t >= reaches.begin && t < reaches.end ? inputs + (t - reach().begin) * padded(E_) : outside;
    }
    return rows;
  }

  template <class Value>
  std::array<Value*, kTileOutputs> output_rows(int64_t tile, Value* conv, Value* outside) const {
    const Range covers = tiles_[tile].covered;
    std::array<Value*, kTileOutputs> rows;
    for (int64_t j = 0, t = covers.begin; j < kTileOutputs; ++j, ++t) {
      rows[j] = t < covers.end ? conv + (t - covered().begin) * H_ : outside;
    }
    return rows;
  }

  int64_t E_, H_;
  Windows windows_;
  const WinogradKernels<T>& kernels_;
  std::array<Tile, kTilesPerBlock> tiles_{};
  int64_t count_ = 0;
  Scratch<T> inputs_, outputs_;  // at each point, a padded row per tile
  std::vector<T> zeros_, discarded_;
};

}  // namespace pyaan::ops
