// What the sentence convolution's forward and backward passes share. torch/schemas.cpp describes the
// arrays, and cpu/sentence_conv.h the taps.
#pragma once

#include <cmath>
#include <vector>

#include "base/row_groups.h"
#include "cpu/matrix_product.h"
#include "cpu/sentence_conv.h"
#include "torch/workers.h"

namespace pyaan::ops {

// Rows per matrix product. A block's operands and the packed filters stay in the second-level cache.
constexpr int64_t kBlock = 96;

// Ids, offsets and the sample are valid. scale, decoder and sample may be null.
template <class T>
struct ConvProblem {
  const T *table, *weight, *bias, *scale, *decoder;
  const int64_t *tokens, *offsets, *sample;
  int64_t words, width, positions, sentences, filters, window, decoded, decoded_width;
  Dropout input_dropout, hidden_dropout;
  bool per_word;
  double eps;

  int64_t tap_count() const { return window * filters; }
  // Whether every repeat of a word has the same taps.
  bool shares_words() const { return per_word || input_dropout.threshold == 0; }
  Decoded block_of_sample(int64_t first, int64_t end) const {
    return {sample, first, std::min(kBlock, end - first)};
  }
};

// Weights, copied once per call of an op into the panels that the product reads fastest.
template <class T>
class PackedMatrix {
 public:
  PackedMatrix(MatrixView<T> matrix, int64_t depth, int64_t columns)
      : depth_(depth), columns_(columns), panels_((columns + width_ - 1) / width_, depth * width_) {
    for (int64_t first = 0; first < columns; first += width_) {
      const int64_t count = std::min(width_, columns - first);
      for (int64_t k = 0; k < depth; ++k) {
        const T* from = matrix.data + k * matrix.row_stride + first * matrix.column_stride;
        T* to = panels_[first / width_] + k * width_;
        for (int64_t j = 0; j < count; ++j) to[j] = from[j * matrix.column_stride];
        std::fill(to + count, to + width_, T(0));
      }
    }
  }

  // out = left @ matrix, in padded rows.
  void multiply(const T* left, int64_t left_stride, int64_t rows, T* out, int64_t out_stride) const {
    for (int64_t first = 0; first < columns_; first += width_) {
      kernels_.multiply({left, left_stride, 1}, {panels_[first / width_], width_}, rows, depth_,
                        std::min(width_, columns_ - first), {out + first, out_stride});
    }
  }

 private:
  const ProductKernels<T>& kernels_ = product_kernels().of<T>();
  int64_t width_ = kernels_.panel_width, depth_, columns_;
  Scratch<T> panels_;
};

template <class T>
class ConvPass {
 protected:
  ConvPass(const ConvProblem<T>& problem, const Workers& workers)
      : p(problem),
        workers(workers),
        kernels(conv_kernels().of<T>()),
        sentence_of(p.positions),
        windows{p.offsets, sentence_of.data(), p.filters, p.window / 2},
        mean(p.filters, 0),
        factor(p.filters, 1),
        activation{mean.data(), factor.data(), p.bias} {
    for (int64_t s = 0; s < p.sentences; ++s) {
      std::fill(sentence_of.begin() + p.offsets[s], sentence_of.begin() + p.offsets[s + 1], int32_t(s));
    }
  }

  double inverse_deviation(T variance) const { return 1 / std::sqrt(variance + p.eps); }

  void use_statistics(const T* batch_mean, const T* variance) {
    for (int64_t h = 0; h < p.filters; ++h) {
      mean[h] = batch_mean[h];
      factor[h] = T(p.scale[h] * inverse_deviation(variance[h]));
    }
  }

  // The filters as [K * H, E]: one row per tap.
  std::vector<T> filters_by_tap() const {
    std::vector<T> rows(p.tap_count() * p.width);
    for (int64_t k = 0; k < p.window; ++k) {
      for (int64_t h = 0; h < p.filters; ++h) {
        const T* from = p.weight + h * p.width * p.window + k;
        T* to = rows.data() + (k * p.filters + h) * p.width;
        for (int64_t e = 0; e < p.width; ++e) to[e] = from[e * p.window];
      }
    }
    return rows;
  }

  // The convolution's inputs are the distinct words if they share their taps, and otherwise the positions.
  // Writes those from `first` on, after dropout, as padded rows.
  void gather_inputs(int64_t first, int64_t count, T* inputs) const {
    const bool shared = p.shares_words();
    const auto word = [&](int64_t i) { return shared ? groups.rows[i] : p.tokens[i]; };
    for (int64_t i = first; i < first + count; ++i, inputs += padded(p.width)) {
      if (i + 4 < first + count) prefetch_row(p.table + word(i + 4) * p.width, p.width);
      kernels.drop(p.table + word(i) * p.width, p.width, p.input_dropout, shared ? word(i) : i, inputs);
    }
  }

  void number_words() {
    word_of.resize(p.positions);
    for (int64_t g = 0; g < groups.size(); ++g) {
      for (int64_t i = 0; i < groups.count_of(g); ++i) word_of[groups.members_of(g)[i]] = int32_t(g);
    }
  }

  int parts_for_decoder() const { return workers.parts_for(double(p.decoded) * p.decoded_width * p.filters); }

  const ConvProblem<T>& p;
  const Workers& workers;
  const ConvKernels<T>& kernels;
  std::vector<int32_t> sentence_of;
  const Windows windows;
  std::vector<T> mean, factor;
  const Activation<T> activation;
  RowGroups groups;              // the positions of each distinct word
  std::vector<int32_t> word_of;  // each position's group, after number_words()
};

}  // namespace pyaan::ops
