// A convolution along sentences and its two gradients, as matrix products whose left side is never stored.
#pragma once

#include "cuda/stream.h"

namespace pyaan::cuda {

// What a product reads has rows this far apart, with zeros after the last column, so that they copy in
// 16 bytes.
constexpr int64_t pitch_of(int64_t width) { return (width + 3) / 4 * 4; }

// How many tokens of its sentence stand on each side of one.
struct alignas(8) Neighbours {
  int32_t before, after;
};

// The host knows only a bound on the rows of a padded batch.
struct RowCount {
  const int32_t* exact;
  int64_t most;
};

template <class T>
struct Convolution {
  const T* weight;  // [outputs, inputs, window]
  int64_t outputs, inputs, window;
  RowCount rows;
  const Neighbours* neighbours;  // by row; null if the window is 1

  // The arguments have pitched rows, and the results plain ones.
  void forward(const Stream& stream, const T* input, T* output) const;
  void input_gradient(const Stream& stream, const T* grad_output, T* grad_input) const;
  void weight_gradient(const Stream& stream, const T* input, const T* grad_output, T* grad_weight) const;
};

}  // namespace pyaan::cuda
