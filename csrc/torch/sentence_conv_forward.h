// The sentence convolution's forward pass. Each thread owns a run of sentences and takes it a block at a
// time, so the taps and the convolution are pooled while they are still in cache.
#pragma once

#include <optional>

#include "torch/sentence_conv_tiles.h"

namespace pyaan::ops {

// mean and variance are needed with a scale; target, decoder_bias and slope with a decoder; conv with either.
template <class T>
struct ConvResult {
  const T *target, *decoder_bias;
  T *sentences, *loss, *mean, *variance;
  int32_t* winners;
  T *conv, *slope;
};

// Column means and sums of squared deviations, merged as in Chan, Golub and LeVeque.
struct Moments {
  explicit Moments(int64_t width) : mean(width), squares(width) {}

  template <class T>
  void merge(int64_t other_count, const T* other_mean, const T* other_squares) {
    if (other_count == 0) return;
    const double share = double(other_count) / double(count + other_count);
    for (size_t h = 0; h < mean.size(); ++h) {
      const double gap = other_mean[h] - mean[h];
      mean[h] += gap * share;
      squares[h] += other_squares[h] + gap * gap * share * double(count);
    }
    count += other_count;
  }

  int64_t count = 0;
  std::vector<double> mean, squares;
};

template <class T>
class ConvForwardPass : ConvPass<T> {
  using Base = ConvPass<T>;
  using Base::p, Base::workers, Base::kernels, Base::windows, Base::groups, Base::activation;

 public:
  ConvForwardPass(const ConvProblem<T>& problem, const ConvResult<T>& result, const Workers& workers)
      : Base(problem, workers), out_(result), tiled_(uses_tiles(p)), sign_(p.filters, 1) {
    const std::vector<T> by_tap = this->filters_by_tap();
    if (tiled_) {
      filters_ = filters_by_point(p, by_tap.data(), /*backward=*/false);
    } else {
      filters_.emplace_back(MatrixView<T>{by_tap.data(), 1, p.width}, p.width, p.tap_count());
    }
    if (out_.conv) prefer_huge_pages(out_.conv, p.positions * p.filters * sizeof(T));
    prefer_huge_pages(out_.slope, p.decoded * p.decoded_width * sizeof(T));
    for (int64_t h = 0; p.scale && h < p.filters; ++h) sign_[h] = T((p.scale[h] > 0) - (p.scale[h] < 0));
  }

  void run() {
    const double per_position = double(p.tap_count()) * (p.shares_words() ? kLoadCost : p.width);
    const int parts = workers.parts_for(per_position * p.positions);
    const auto sentences_of = [&](int part) { return share_segments(p.offsets, p.sentences, part, parts); };
    const auto activate = [&](int part) {
      const Range mine = sentences_of(part);
      kernels.activate_peaks(windows, activation, mine.begin, mine.end, sign_.data(), out_.sentences,
                             out_.winners);
    };

    if (p.shares_words()) multiply_words();
    std::vector<Worker> team;
    for (int part = 0; part < parts; ++part) team.emplace_back(p, windows, tiled_);
    workers.run(parts, [&](int part) {
      const Range mine = sentences_of(part);
      for (int64_t first = p.offsets[mine.begin]; first < p.offsets[mine.end];) {
        first = convolve_block(first, p.offsets[mine.end], team[part]);
      }
      if (!p.scale) activate(part);
    });
    word_taps_.reset();
    if (p.scale) {
      finish_statistics(team);
      workers.run(parts, activate);
    }
    *out_.loss = p.decoded ? reconstruct() : 0;
  }

 private:
  struct Worker {
    Worker(const ConvProblem<T>& p, const Windows& windows, bool tiled)
        : inputs(p.shares_words() ? 0 : std::max(kTiledInputs, kBlock + p.window), padded(p.width)),
          taps(p.shares_words() || tiled ? 0 : kBlock + p.window, padded(p.tap_count())),
          conv(std::max(kTiledInputs, kBlock), p.filters),
          block_moments(2, p.filters),
          moments(p.filters) {
      if (tiled) tiles.emplace(p, windows);
    }

    Scratch<T> inputs, taps, conv, block_moments;
    Moments moments;
    std::optional<TileBlock<T>> tiles;
  };

  // Multiplies each distinct word by the filters, once.
  void multiply_words() {
    groups = group_rows(p.tokens, p.positions, p.words);
    word_taps_.emplace(groups.size(), padded(p.tap_count()));
    this->number_words();
    const int parts = workers.parts_for(double(groups.size()) * p.width * p.tap_count());
    const Scratch<T> inputs(parts, kBlock * padded(p.width));
    workers.run(parts, [&](int part) {
      const Range mine = share(groups.size(), part, parts);
      for (int64_t first = mine.begin; first < mine.end; first += kBlock) {
        const int64_t count = std::min(kBlock, mine.end - first);
        this->gather_inputs(first, count, inputs[part]);
        filters_[0].multiply(inputs[part], padded(p.width), count, (*word_taps_)[first],
                             word_taps_->stride());
      }
    });
  }

  // The taps that the windows of the positions [begin, end) need.
  Taps<T> taps_for(int64_t begin, int64_t end, const Worker& worker) const {
    if (word_taps_) return {(*word_taps_)[0], word_taps_->stride(), this->word_of.data(), 0};
    const int64_t first = std::max<int64_t>(0, begin - windows.radius);
    const int64_t count = std::min(p.positions, end + windows.radius) - first;
    this->gather_inputs(first, count, worker.inputs[0]);
    filters_[0].multiply(worker.inputs[0], worker.inputs.stride(), count, worker.taps[0],
                         worker.taps.stride());
    return {worker.taps[0], worker.taps.stride(), nullptr, first};
  }

  // Convolves and pools the next block of the positions [first, end), and returns where it stopped.
  int64_t convolve_block(int64_t first, int64_t end, Worker& worker) const {
    T* conv = out_.conv ? out_.conv + first * p.filters : worker.conv[0];
    int64_t stop;
    if (worker.tiles) {
      TileBlock<T>& tiles = *worker.tiles;
      tiles.advance(first, end);
      stop = tiles.covered().end;
      this->gather_inputs(tiles.reach().begin, tiles.reach().size(), worker.inputs[0]);
      tiles.convolve(worker.inputs[0], filters_, conv);
    } else {
      // With its margins, this is a whole block.
      stop = std::min(end, first + std::max(kBlock / 2, kBlock - 2 * windows.radius));
      kernels.add_taps(windows, taps_for(first, stop, worker), first, stop, conv);
    }
    kernels.track_peaks(windows, conv, first, stop, sign_.data(), out_.sentences, out_.winners);
    if (p.scale) {
      kernels.moments(conv, stop - first, p.filters, worker.block_moments[0], worker.block_moments[1]);
      worker.moments.merge(stop - first, worker.block_moments[0], worker.block_moments[1]);
    }
    return stop;
  }

  void finish_statistics(const std::vector<Worker>& team) {
    Moments all(p.filters);
    for (const Worker& worker : team) {
      all.merge(worker.moments.count, worker.moments.mean.data(), worker.moments.squares.data());
    }
    for (int64_t h = 0; h < p.filters; ++h) {
      out_.mean[h] = T(all.mean[h]);
      out_.variance[h] = T(all.squares[h] / double(std::max<int64_t>(all.count, 1)));
    }
    this->use_statistics(out_.mean, out_.variance);
  }

  T reconstruct() const {
    const int64_t H = p.filters, C = p.decoded_width;
    const PackedMatrix<T> decoder({p.decoder, 1, H}, H, C);
    const int parts = this->parts_for_decoder();
    const Scratch<T> hidden(parts, kBlock * padded(H)), logits(parts, kBlock * padded(C));
    const auto target_of = [&](int64_t i) { return out_.target + p.tokens[p.sample ? p.sample[i] : i] * C; };
    std::vector<double> errors(parts);
    workers.run(parts, [&](int part) {
      const Range mine = share(p.decoded, part, parts);
      double error = 0;
      for (int64_t first = mine.begin; first < mine.end; first += kBlock) {
        const Decoded block = p.block_of_sample(first, mine.end);
        kernels.decoder_input(out_.conv, H, activation, p.hidden_dropout, block, hidden[part], padded(H));
        decoder.multiply(hidden[part], padded(H), block.count, logits[part], padded(C));
        for (int64_t i = first; i < first + block.count; ++i) {
          if (i + 4 < mine.end) prefetch_row(target_of(i + 4), C);
          error += kernels.squared_error(logits[part] + (i - first) * padded(C), out_.decoder_bias,
                                         target_of(i), C, out_.slope + i * C);
        }
      }
      errors[part] = error;
    });
    double total = 0;
    for (const double error : errors) total += error;
    return T(total / double(p.decoded));
  }

  const ConvResult<T>& out_;
  const bool tiled_;
  std::vector<PackedMatrix<T>> filters_;  // one for each point of a tile, or one for all taps
  std::vector<T> sign_;
  std::optional<Scratch<T>> word_taps_;
};

}  // namespace pyaan::ops
