// The steps of the sentence convolution that lie between its matrix products. torch/sentence_conv_forward.h
// and torch/sentence_conv_backward.h put them together.
//
// A word's "taps" are its products with each of the K positions of the H filters, as one row [K * H].
// The convolution at a position is the sum of one tap from each word in its window.
#pragma once

#include <cstdint>

#include "cpu/dropout.h"
#include "cpu/isa.h"

namespace pyaan {

struct Windows {
  const int64_t* offsets;      // of the sentences
  const int32_t* sentence_of;  // each position
  int64_t filters, radius;
};

// hidden = relu((conv - mean) * factor + bias), each [H].
template <class T>
struct Activation {
  const T *mean, *factor, *bias;
};

// Position t's taps are row (word_of ? word_of[t] : t - first).
template <class T>
struct Taps {
  const T* data;
  int64_t stride;
  const int32_t* word_of;
  int64_t first;
};

// Everything that makes up the gradient by the convolution, which is never stored:
// factor * (the gradient through the maximum + through the decoder) + spread * conv + shift.
template <class T>
struct ConvGradient {
  const int32_t* winners;   // [S, H]
  const T* grad_sentences;  // [S, H]
  const T* grad_decoded;    // [N, H], or null
  const int32_t* slot_of;   // a position's row in grad_decoded, or -1
  const T* conv;            // [T, H], or null without batch norm
  const T *factor, *spread, *shift;
};

// The decoded positions are sample[first...], or first... without a sample.
struct Decoded {
  const int64_t* sample;
  int64_t first, count;
};

template <class T>
struct ConvKernels {
  // to = dropout(from), with the mask of `row`; and to += the same.
  void (*drop)(const T* from, int64_t width, const Dropout& dropout, int64_t row, T* to);
  void (*add_dropped)(const T* from, int64_t width, const Dropout& dropout, int64_t row, T* to);
  // conv [end - begin, H] for the positions [begin, end).
  void (*add_taps)(const Windows& windows, const Taps<T>& taps, int64_t begin, int64_t end, T* conv);
  // The mean of each column, and its sum of squared deviations.
  void (*moments)(const T* conv, int64_t count, int64_t filters, T* mean, T* squares);
  // Carries each sentence's running maximum of sign * conv, and its position, through [begin, end).
  void (*track_peaks)(const Windows& windows, const T* conv, int64_t begin, int64_t end, const T* sign,
                      T* peaks, int32_t* winners);
  // Turns the peaks of the sentences [begin, end) into their vectors.
  void (*activate_peaks)(const Windows& windows, const Activation<T>& activation, int64_t begin, int64_t end,
                         const T* sign, T* peaks, int32_t* winners);
  // The decoder's input: dropout(hidden).
  void (*decoder_input)(const T* conv, int64_t filters, const Activation<T>& activation,
                        const Dropout& dropout, Decoded decoded, T* hidden, int64_t stride);
  // Returns |tanh(logits + bias) - target|^2 for one position, and its derivative by the logits.
  T (*squared_error)(const T* logits, const T* bias, const T* target, int64_t width, T* slope);

  // Takes the gradient by the decoder's input back through dropout and the ReLU, into grad_decoded
  // [count, H]. Adds its column sums to `sums`, and those of its product with conv - mean to `products`.
  void (*decoder_gradient)(const T* grad_input, const T* hidden, int64_t stride, T scale, const T* conv,
                           const T* mean, int64_t filters, Decoded decoded, T* grad_decoded, T* sums,
                           T* products);
  // The same two sums for the gradient through the maxima of the sentences [begin, end).
  void (*peak_gradient)(const Windows& windows, const ConvGradient<T>& gradient, const T* mean, int64_t begin,
                        int64_t end, T* sums, T* products);
  // The gradient by the taps of a word that stands at positions[0, count). Those up to `known` come next.
  void (*tap_gradient)(const Windows& windows, const ConvGradient<T>& gradient, const int32_t* positions,
                       int64_t count, int64_t known, T* grad_taps);
};

PYAAN_DECLARE_KERNELS(ByType<ConvKernels>, conv_kernels)

}  // namespace pyaan
