// The second half of the sentence convolution's backward pass: from the gradient by the convolution to those
// by the filters and the table.
#pragma once

#include <optional>

#include "torch/sentence_conv_tiles.h"
#include "torch/table_gradient.h"

namespace pyaan::ops {

// Null where a gradient is not wanted, or its input is absent. The bias always gets one.
template <class T>
struct ConvGradients {
  int64_t* table_rows;
  TableGradient<T> table;
  T *weight, *bias, *scale, *decoder, *decoder_bias;
};

template <class T>
class FilterBackwardPass : protected ConvPass<T> {
  using Base = ConvPass<T>;

 protected:
  using Base::p, Base::workers, Base::kernels, Base::windows, Base::groups;

  FilterBackwardPass(const ConvProblem<T>& problem, const ConvGradients<T>& gradients, const Workers& workers)
      : Base(problem, workers), out(gradients) {}

  void through_filters(const ConvGradient<T>& gradient) {
    if (!out.weight && !out.table.values) return;
    const bool shared = p.shares_words();
    if (shared || out.table.values) groups = group_rows(p.tokens, p.positions, p.words);
    const int64_t inputs = shared ? groups.size() : p.positions;
    parts_ = workers.parts_for(double(p.tap_count()) * (inputs * p.width + p.positions * kLoadCost));
    if (out.table.values && !shared) {
      this->number_words();
      word_sums_.emplace(parts_, groups.size() * p.width);
    }

    uses_tiles(p) ? by_tiles(gradient) : by_taps(gradient);

    if (word_sums_) add_up_words();
    if (out.table_rows) list_rows(groups, out.table.count, out.table_rows);
  }

  const ConvGradients<T>& out;

 private:
  // Each thread owns its share of the convolution's inputs, gathers the gradients of their taps, and
  // multiplies those by the inputs for the filters' gradient and by the filters for the table's.
  void by_taps(const ConvGradient<T>& gradient) {
    const int64_t E = p.width, taps = p.tap_count(), stride = padded(taps);
    std::optional<PackedMatrix<T>> filters;
    if (out.table.values) filters.emplace(MatrixView<T>{this->filters_by_tap().data(), E, 1}, taps, E);
    const Scratch<T> grad_taps(parts_, kBlock * stride), inputs(parts_, kBlock * padded(E));
    const PartialSums<T> grad_filters(parts_, out.weight ? E * stride : 0);
    // A word's products cost as much as gathering this many of its repeats.
    const int64_t word_cost = 1 + E * (!!out.weight + !!filters) / int64_t(2 * kLoadCost);

    const auto run_block = [&](Range block, int part) {
      gather_tap_gradients(gradient, block, grad_taps[part]);
      if (out.weight) {
        this->gather_inputs(block.begin, block.size(), inputs[part]);
        product_kernels().of<T>().accumulate({inputs[part], 1, padded(E)}, {grad_taps[part], stride}, E,
                                             block.size(), taps, {grad_filters[part], stride});
      }
      if (filters) {
        filters->multiply(grad_taps[part], stride, block.size(), inputs[part], padded(E));
        pass_to_table(block, inputs[part], part);
      }
    };
    workers.run(parts_, [&](int part) {
      grad_filters.start(part);
      start_table(part);
      std::fill_n(grad_taps[part], kBlock * stride, T(0));  // the products read the padding
      const Runs runs = p.shares_words() ? deal_groups(groups, part, parts_, word_cost)
                                         : Runs{share(p.positions, part, parts_)};
      for (const Range mine : runs) {
        for (int64_t first = mine.begin; first < mine.end; first += kBlock) {
          run_block({first, std::min(first + kBlock, mine.end)}, part);
        }
      }
    });
    if (out.weight) write_weight_gradient(grad_filters.total());
  }

  void gather_tap_gradients(const ConvGradient<T>& gradient, Range inputs, T* grad_taps) const {
    for (int64_t i = inputs.begin; i < inputs.end; ++i, grad_taps += padded(p.tap_count())) {
      if (p.shares_words()) {
        kernels.tap_gradient(windows, gradient, groups.members_of(i), groups.count_of(i),
                             p.positions - groups.starts[i], grad_taps);
      } else {
        const auto position = int32_t(i);
        kernels.tap_gradient(windows, gradient, &position, 1, 1, grad_taps);
      }
    }
  }

  // Each thread owns a run of sentences.
  void by_tiles(const ConvGradient<T>& gradient) {
    const int64_t E = p.width, H = p.filters;
    std::vector<PackedMatrix<T>> filters;
    if (out.table.values) filters = filters_by_point(p, this->filters_by_tap().data(), /*backward=*/true);
    const Scratch<T> grad_conv(parts_, kTiledInputs * padded(H)), inputs(parts_, kTiledInputs * padded(E));
    const PartialSums<T> grad_filters(parts_, out.weight ? kTilePoints * E * padded(H) : 0);
    std::vector<TileBlock<T>> blocks;
    for (int part = 0; part < parts_; ++part) blocks.emplace_back(p, windows);
    // In a window of one, a position's only tap is the convolution itself.
    const Windows alone{windows.offsets, windows.sentence_of, H, 0};

    workers.run(parts_, [&](int part) {
      grad_filters.start(part);
      start_table(part);
      TileBlock<T>& block = blocks[part];
      const Range mine = share_segments(p.offsets, p.sentences, part, parts_);
      for (int64_t first = p.offsets[mine.begin]; first < p.offsets[mine.end]; first = block.covered().end) {
        block.advance(first, p.offsets[mine.end]);
        for (auto t = int32_t(first); t < block.covered().end; ++t) {
          kernels.tap_gradient(alone, gradient, &t, 1, 1, grad_conv[part] + (t - first) * H);
        }
        block.take_gradient(grad_conv[part]);
        if (out.weight) {
          this->gather_inputs(block.reach().begin, block.reach().size(), inputs[part]);
          block.add_filter_gradient(inputs[part], grad_filters[part]);
        }
        if (out.table.values) {
          block.input_gradient(filters, inputs[part]);
          pass_to_table(block.reach(), inputs[part], part);
        }
      }
    });

    if (!out.weight) return;
    const Scratch<T> by_tap(E, padded(p.tap_count()));
    filter_gradient_by_tap(p, grad_filters.total(), by_tap[0]);
    write_weight_gradient(by_tap[0]);
  }

  void start_table(int part) const {
    out.table.clear_unused(groups, part, parts_);
    if (word_sums_) word_sums_->start(part);
  }

  // Takes the gradients by some inputs back through dropout, to their words.
  void pass_to_table(Range inputs, T* grad, int part) const {
    const int64_t E = p.width;
    for (int64_t i = inputs.begin; i < inputs.end; ++i, grad += padded(E)) {
      if (word_sums_) {
        kernels.add_dropped(grad, E, p.input_dropout, i, (*word_sums_)[part] + this->word_of[i] * E);
      } else {
        kernels.drop(grad, E, p.input_dropout, groups.rows[i], out.table.of(groups, i));
      }
    }
  }

  void add_up_words() const {
    workers.run(parts_, [&](int part) {
      const Range mine = share(groups.size(), part, parts_);
      for (int64_t g = mine.begin; g < mine.end; ++g)
        word_sums_->sum_into(g * p.width, p.width, out.table.of(groups, g));
    });
  }

  // From [E, K * H] to [H, E, K].
  void write_weight_gradient(const T* by_tap) const {
    T* to = out.weight;
    for (int64_t h = 0; h < p.filters; ++h) {
      for (int64_t e = 0; e < p.width; ++e) {
        for (int64_t k = 0; k < p.window; ++k) *to++ = by_tap[e * padded(p.tap_count()) + k * p.filters + h];
      }
    }
  }

  int parts_ = 1;
  // [distinct words, E], when the inputs are positions and so any thread may meet any word.
  std::optional<PartialSums<T>> word_sums_;
};

}  // namespace pyaan::ops
