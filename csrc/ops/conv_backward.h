// The sentence convolution's backward pass. Batch norm needs two sums over the whole batch before any
// position's gradient is known, so the decoder and the maxima go first, and the filters and the table second.
#pragma once

#include <optional>

#include "cpu/sparse_adam.h"
#include "ops/conv_problem.h"
#include "ops/table_gradient.h"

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

// Null where a gradient is not wanted, or its input is absent. The bias always gets one.
template <class T>
struct ConvGradients {
  int64_t* table_rows;
  TableGradient<T> table;
  T *weight, *bias, *scale, *decoder, *decoder_bias;
};

// One accumulator per part.
template <class T>
class PartialSums {
 public:
  PartialSums(int parts, int64_t size) : parts_(parts), sums_(parts, padded(size)) {}

  T* operator[](int part) const { return sums_[part]; }

  // Each part clears its own, so that it lands in that thread's cache.
  T* start(int part) const {
    std::fill_n(sums_[part], sums_.stride(), T(0));
    return sums_[part];
  }

  // Adds the other parts to the first, and returns it.
  const T* total() const {
    for (int part = 1; part < parts_; ++part) {
      std::transform(sums_[0], sums_[1], sums_[part], sums_[0], std::plus<T>());
    }
    return sums_[0];
  }

 private:
  int parts_;
  Scratch<T> sums_;
};

template <class T>
class ConvBackwardPass : ConvPass<T> {
  using Base = ConvPass<T>;
  using Base::p, Base::workers, Base::kernels, Base::windows, Base::groups, Base::activation;

 public:
  ConvBackwardPass(const ConvProblem<T>& problem, const ConvSaved<T>& saved,
                   const ConvGradients<T>& gradients, const Workers& workers)
      : Base(problem, workers),
        saved_(saved),
        out_(gradients),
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
    if (out_.weight || out_.table.values) through_filters();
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
        product_kernels().of<T>().accumulate({slope, 1, C}, inputs[part], C, block.count, H + 1, my_decoder,
                                             stride);
        kernels.decoder_gradient(grad_inputs[part], inputs[part], stride,
                                 T(scale * p.hidden_dropout.keep_scale), saved_.conv, activation.mean, H,
                                 block, grad_decoded_[first], my_sums, my_products);
      }
    });

    const T* total = grad_decoder.total();
    for (int64_t c = 0; c < C; ++c, total += stride) {
      for (int64_t h = 0; h < H; ++h) out_.decoder[c * H + h] = scale * total[h];
      out_.decoder_bias[c] = scale * total[H];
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
    std::copy(sums_.begin(), sums_.end(), out_.bias);
    for (int64_t h = 0; p.scale && h < p.filters; ++h) {
      const double inverse = this->inverse_deviation(saved_.variance[h]);
      const double per_position = this->factor[h] / double(std::max<int64_t>(p.positions, 1));
      out_.scale[h] = T(products_[h] * inverse);
      spread_[h] = T(-per_position * products_[h] * inverse * inverse);
      shift_[h] = T(-per_position * sums_[h] - double(spread_[h]) * this->mean[h]);
    }
  }

  // Each thread owns a run of the convolution's inputs, gathers the gradients of their taps, and multiplies
  // those by the inputs for the filters' gradient and by the filters for the table's.
  void through_filters() {
    const bool shared = p.shares_words();
    const int64_t E = p.width, taps = p.tap_count(), stride = padded(taps);
    if (shared || out_.table.values) groups = group_rows(p.tokens, p.positions, p.words);
    const int64_t count = shared ? groups.size() : p.positions;
    const int parts = workers.parts_for(double(taps) * (count * E + p.positions * kLoadCost));

    std::optional<PackedMatrix<T>> filters;
    if (out_.table.values) filters.emplace(MatrixView<T>{this->filters_by_tap().data(), E, 1}, taps, E);
    const Scratch<T> grad_taps(parts, kBlock * stride), inputs(parts, kBlock * padded(E));
    const Scratch<T> grad_positions(filters && !shared ? p.positions : 0, E);
    const PartialSums<T> grad_filters(parts, out_.weight ? E * stride : 0);
    // A word's products cost as much as gathering this many of its repeats.
    const int64_t word_cost = 1 + E * (!!out_.weight + !!filters) / int64_t(2 * kLoadCost);

    const auto run_block = [&](int64_t first, int64_t rows, int part) {
      gather_tap_gradients(first, rows, grad_taps[part]);
      if (out_.weight) {
        this->gather_inputs(first, rows, inputs[part]);
        product_kernels().of<T>().accumulate({inputs[part], 1, padded(E)}, grad_taps[part], E, rows, taps,
                                             grad_filters[part], stride);
      }
      if (!filters) return;
      filters->multiply(grad_taps[part], stride, rows, inputs[part], padded(E));
      for (int64_t i = first; i < first + rows; ++i) {
        kernels.drop(inputs[part] + (i - first) * padded(E), E, p.input_dropout, shared ? groups.rows[i] : i,
                     shared ? out_.table.of(groups, i) : grad_positions[i]);
      }
    };
    workers.run(parts, [&](int part) {
      grad_filters.start(part);
      std::fill_n(grad_taps[part], kBlock * stride, T(0));
      for (const Range mine :
           shared ? deal_groups(groups, part, parts, word_cost) : Runs{share(count, part, parts)}) {
        for (int64_t first = mine.begin; first < mine.end; first += kBlock) {
          run_block(first, std::min(kBlock, mine.end - first), part);
        }
      }
      out_.table.clear_unused(groups, part, parts);
    });

    if (out_.weight) write_weight_gradient(grad_filters.total());
    if (filters && !shared) sum_by_word(grad_positions[0]);
    if (out_.table_rows) list_rows(groups, out_.table.count, out_.table_rows);
  }

  void gather_tap_gradients(int64_t first, int64_t count, T* grad_taps) const {
    for (int64_t i = first; i < first + count; ++i, grad_taps += padded(p.tap_count())) {
      if (p.shares_words()) {
        kernels.tap_gradient(windows, gradient_, groups.members_of(i), groups.count_of(i),
                             p.positions - groups.starts[i], grad_taps);
      } else {
        const auto position = int32_t(i);
        kernels.tap_gradient(windows, gradient_, &position, 1, 1, grad_taps);
      }
    }
  }

  // From [E, K * H] to [H, E, K].
  void write_weight_gradient(const T* by_tap) const {
    T* to = out_.weight;
    for (int64_t h = 0; h < p.filters; ++h) {
      for (int64_t e = 0; e < p.width; ++e) {
        for (int64_t k = 0; k < p.window; ++k) *to++ = by_tap[e * padded(p.tap_count()) + k * p.filters + h];
      }
    }
  }

  void sum_by_word(const T* grad_positions) const {
    const auto sum_rows = adam_kernels().of<T>().sum_rows;
    const int parts = workers.parts_for(kLoadCost * p.positions * p.width);
    workers.run(parts, [&](int part) {
      for (const Range mine : deal_groups(groups, part, parts, 1)) {
        for (int64_t g = mine.begin; g < mine.end; ++g) {
          sum_rows(grad_positions, p.width, groups.members_of(g), groups.count_of(g),
                   out_.table.of(groups, g));
        }
      }
    });
  }

  const ConvSaved<T>& saved_;
  const ConvGradients<T>& out_;
  const Scratch<T> grad_decoded_;
  std::vector<int32_t> slot_of_;
  // Over all positions: the gradient by the normalised convolution, and its product with conv - mean.
  std::vector<T> sums_, products_;
  std::vector<T> spread_, shift_;
  ConvGradient<T> gradient_;
};

}  // namespace pyaan::ops
