// The sentence convolution's backward pass. Batch norm needs two sums over the whole batch before any
// position's gradient is known, so the decoder and the maxima go first, and the filters and the table second.
#pragma once

#include "torch/sentence_conv_filter_backward.h"

namespace pyaan::ops {

// The forward pass's outputs and their gradients.
template <class T>
struct ConvSaved {
  const T* grad_sentences;
  T grad_loss;
  const T *mean, *variance;
  const int32_t* winners;
  const T *conv, *slope;
};

template <class T>
class ConvBackwardPass : FilterBackwardPass<T> {
  using Base = FilterBackwardPass<T>;
  using Base::p, Base::workers, Base::kernels, Base::windows, Base::activation, Base::out;

 public:
  ConvBackwardPass(const ConvProblem<T>& problem, const ConvSaved<T>& saved,
                   const ConvGradients<T>& gradients, const Workers& workers)
      : Base(problem, gradients, workers),
        saved_(saved),
        grad_decoded_(p.decoded, p.filters),
        sums_(p.filters),
        products_(p.filters),
        spread_(p.filters),
        shift_(p.filters),
        gradient_{
            saved.winners,       saved.grad_sentences, nullptr,      nullptr, p.scale ? saved.conv : nullptr,
            this->factor.data(), spread_.data(),       shift_.data()} {}

  void run() {
    if (p.scale) this->use_statistics(saved_.mean, saved_.variance);
    if (p.decoder) through_decoder();
    through_maxima();
    through_norm();
    this->through_filters(gradient_);
  }

 private:
  void through_decoder() {
    const int64_t H = p.filters, C = p.decoded_width;
    const T scale = saved_.grad_loss / T(std::max<int64_t>(p.decoded, 1));
    const PackedMatrix<T> decoder({p.decoder, H, 1}, C, H);
    const int parts = this->parts_for_decoder();
    // The bias is one more input that is always 1.
    const int64_t stride = padded(H + 1);
    const Scratch<T> inputs(parts, kBlock * stride), grad_inputs(parts, kBlock * stride);
    const PartialSums<T> grad_decoder(parts, C * stride), sums(parts, H), products(parts, H);
    workers.run(parts, [&](int part) {
      T *my_decoder = grad_decoder.start(part), *my_sums = sums.start(part),
        *my_products = products.start(part);
      std::fill_n(inputs[part], kBlock * stride, T(1));
      const Range mine = share(p.decoded, part, parts);
      for (int64_t first = mine.begin; first < mine.end; first += kBlock) {
        const Decoded block = p.block_of_sample(first, mine.end);
        const T* slope = saved_.slope + first * C;
        kernels.decoder_input(saved_.conv, H, activation, p.hidden_dropout, block, inputs[part], stride);
        decoder.multiply(slope, C, block.count, grad_inputs[part], stride);
        product_kernels().of<T>().accumulate({slope, 1, C}, {inputs[part], stride}, C, block.count, H + 1,
                                             {my_decoder, stride});
        kernels.decoder_gradient(grad_inputs[part], inputs[part], stride,
                                 T(scale * p.hidden_dropout.keep_scale), saved_.conv, activation.mean, H,
                                 block, grad_decoded_[first], my_sums, my_products);
      }
    });

    const T* total = grad_decoder.total();
    for (int64_t c = 0; c < C; ++c, total += stride) {
      for (int64_t h = 0; h < H; ++h) out.decoder[c * H + h] = scale * total[h];
      out.decoder_bias[c] = scale * total[H];
    }
    add_sums(sums, products);
    slot_of_.assign(p.positions, -1);
    for (int64_t i = 0; i < p.decoded; ++i) slot_of_[p.sample ? p.sample[i] : i] = int32_t(i);
    gradient_.grad_decoded = grad_decoded_[0];
    gradient_.slot_of = slot_of_.data();
  }

  void through_maxima() {
    const int parts = workers.parts_for(kLoadCost * p.filters * (p.scale ? p.positions : p.sentences));
    const PartialSums<T> sums(parts, p.filters), products(parts, p.filters);
    workers.run(parts, [&](int part) {
      const Range mine = share(p.sentences, part, parts);
      kernels.peak_gradient(windows, gradient_, activation.mean, mine.begin, mine.end, sums.start(part),
                            products.start(part));
    });
    add_sums(sums, products);
  }

  void add_sums(const PartialSums<T>& sums, const PartialSums<T>& products) {
    std::transform(sums_.begin(), sums_.end(), sums.total(), sums_.begin(), std::plus<T>());
    std::transform(products_.begin(), products_.end(), products.total(), products_.begin(), std::plus<T>());
  }

  void through_norm() {
    std::copy(sums_.begin(), sums_.end(), out.bias);
    for (int64_t h = 0; p.scale && h < p.filters; ++h) {
      const double inverse = this->inverse_deviation(saved_.variance[h]);
      const double per_position = this->factor[h] / double(std::max<int64_t>(p.positions, 1));
      out.scale[h] = T(products_[h] * inverse);
      spread_[h] = T(-per_position * products_[h] * inverse * inverse);
      shift_[h] = T(-per_position * sums_[h] - double(spread_[h]) * this->mean[h]);
    }
  }

  const ConvSaved<T>& saved_;
  const Scratch<T> grad_decoded_;
  std::vector<int32_t> slot_of_;
  // Over all positions: the gradient by the normalised convolution, and its product with conv - mean.
  std::vector<T> sums_, products_;
  std::vector<T> spread_, shift_;
  ConvGradient<T> gradient_;
};

}  // namespace pyaan::ops
