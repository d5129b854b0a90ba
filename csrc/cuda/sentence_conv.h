// The stages of sentence_conv that lie around its two matrix products, the filters' and the decoder's:
//   words -> windows -> (filters) -> hidden -> sentences
//                                           -> sample -> (decoder) -> reconstruction error
#pragma once

#include "cpu/dropout.h"
#include "cuda/row_groups.h"

namespace pyaan::cuda {

// Dropout whose seed stays on the device.
struct SeededDropout {
  const int64_t* seed;  // null without dropout
  DropoutStream stream;
  Dropout unseeded;

  SeededDropout(const int64_t* seed, DropoutStream stream, double rate)
      : seed(rate > 0 ? seed : nullptr), stream(stream), unseeded(make_dropout(0, stream, rate)) {}
};

// How many tokens of its sentence stand on each side of one.
struct alignas(8) Neighbours {
  int32_t before, after;
};

struct alignas(8) TokenPlace {
  int32_t sentence, in_sample;  // -1 if it is not in the sample
};

struct Tokens {
  const int64_t* ids;
  Segments sentences;
  int64_t words;          // ids are below this
  const int64_t* sample;  // null for every token
  int64_t all, sampled;   // how many there are
  TokenPlace* places;
  Neighbours* neighbours;
};

// Checks the tokens, and finds what the stages need to know of each.
struct LocatedTokens {
  LocatedTokens(const Stream& stream, const int64_t* ids, Segments sentences, int64_t words,
                const int64_t* sample, int64_t sampled);

  Scratch<void> memory;
  Scratch<RowUse> uses;  // of each token's word, by its position
  Tokens tokens;
};

template <class T>
struct ConvWords {
  const T* table;  // [words, width]
  int64_t width, window;
  Tokens tokens;
  SeededDropout dropout;
  bool per_word;

  // [tokens, width, window], as the filters are laid out, with zeros beyond a token's sentence.
  void unfold(const Stream& stream, T* windows) const;
  void table_gradient(const Stream& stream, const T* grad_windows, RowGroups groups, GradientRows rows,
                      T* grad_table) const;
};

// The gradients that reach the hidden layer.
template <class T>
struct HiddenUpstream {
  const T* grad_sentences;  // [sentences, width]
  const int32_t* winners;   // [sentences, width]
  const T* grad_sampled;    // [sampled, width], or null
};

// hidden = relu(batch_norm(conv) + bias). Each kernel recomputes it, so it is never stored whole.
template <class T>
struct ConvHidden {
  const T* conv;  // [tokens, width]
  int64_t width;
  Tokens tokens;
  const T* bias;
  const T* scale;  // null without batch norm
  const T* mean;
  const T* variance;
  T eps;
  SeededDropout dropout;

  void measure(const Stream& stream, T* batch_mean, T* batch_variance) const;
  void take_maxima(const Stream& stream, T* maxima, int32_t* winners) const;
  // The decoder's input.
  void take_sample(const Stream& stream, T* dropped) const;
  void backward(const Stream& stream, HiddenUpstream<T> upstream, T* grad_conv, T* grad_bias,
                T* grad_scale) const;
};

template <class T>
struct Reconstruction {
  int64_t width;  // 0 if there is none
  Tokens tokens;

  // Turns the decoder's product into the slope, in place.
  void compare(const Stream& stream, const T* target, const T* bias, T* product, T* loss) const;
  void backward(const Stream& stream, const T* slope, const T* grad_loss, T* grad_product,
                T* grad_bias) const;
};

}  // namespace pyaan::cuda
