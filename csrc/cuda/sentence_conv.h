// The stages of sentence_conv that lie around its matrix products, which go to torch:
//   words -> windows -> (product) -> hidden -> sentences
//                                           -> sample -> (product) -> reconstruction error
#pragma once

#include "cpu/dropout.h"
#include "cuda/indices.h"

namespace pyaan::cuda {

// Dropout whose seed stays on the device.
struct SeededDropout {
  const int64_t* seed;  // null without dropout
  DropoutStream stream;
  Dropout unseeded;

  SeededDropout(const int64_t* seed, DropoutStream stream, double rate)
      : seed(rate > 0 ? seed : nullptr), stream(stream), unseeded(make_dropout(0, stream, rate)) {}
};

// Sums over tokens go through scratch of [column_tiles(tokens), 2, width] doubles, named `partials`.
constexpr int64_t kTileRows = 64;
constexpr int64_t column_tiles(int64_t rows) { return (rows + kTileRows - 1) / kTileRows; }

template <class T>
struct ConvWords {
  const T* table;              // [rows, width]
  const int64_t* tokens;       // [count]
  const int64_t* sentence_of;  // [count]
  int64_t count, width, window;
  SeededDropout dropout;
  bool per_word;

  // windows [count, window, width]: each token's neighbours after dropout, and zeros past the ends.
  void gather_windows(Stream stream, T* windows) const;
  void table_gradient(Stream stream, const T* grad_windows, RunSums<T> sums) const;
};

// The gradients that reach the hidden layer.
template <class T>
struct HiddenUpstream {
  const T* grad_sentences;     // [sentences, width]
  const int32_t* winners;      // [sentences, width]
  const int64_t* sentence_of;  // [count]
  const T* grad_sampled;       // [sampled, width], or null
};

// hidden = relu(batch_norm(conv) + bias). Each kernel recomputes it, so it is never stored whole.
template <class T>
struct ConvHidden {
  const T* conv;  // [count, width]
  int64_t count, width;
  const T* bias;
  const T* scale;  // null without batch norm
  const T* mean;
  const T* variance;
  T eps;
  const int64_t* sample;  // null for every token
  int64_t sampled;
  SeededDropout dropout;

  void measure(Stream stream, double* partials, T* batch_mean, T* batch_variance) const;
  void take_maxima(Stream stream, const int64_t* offsets, int64_t sentences, T* maxima,
                   int32_t* winners) const;
  void take_sample(Stream stream, T* dropped) const;
  void backward(Stream stream, HiddenUpstream<T> upstream, double* partials, T* grad_conv, T* grad_bias,
                T* grad_scale) const;
};

template <class T>
struct Reconstruction {
  int64_t sampled, width;

  // Turns the decoder's product into the slope, in place, and gives each column's share of the loss.
  void compare(Stream stream, const T* target, const int64_t* tokens, const int64_t* sample, const T* bias,
               double* partials, T* product, T* column_losses) const;
  void backward(Stream stream, const T* slope, const T* grad_loss, double* partials, T* grad_product,
                T* grad_bias) const;
};

}  // namespace pyaan::cuda
