#include "scbow/trainer.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "base/random.h"
#include "cpu/matrix_product.h"
#include "cpu/rows.h"

namespace pyaan {
namespace {

constexpr int kTiles = 2;
constexpr int64_t kLargestBatch = kTiles * kTile;
constexpr float kDivergedLogit = 1e7f;

// A batch's rows should still be in the cores' own caches when they are updated. But a tile costs the same
// however few texts it holds, so batches stay full where the output layer is the larger part of the work.
int64_t choose_batch_size(const Examples& examples, const Parameters& parameters, int64_t classes,
                          double likeness, float rate) {
  constexpr double kCachedFloats = 128 << 10;
  const double per_text =
      double(examples.rows.size()) / double(examples.size()) * double(row_stride(parameters.width));
  const double per_tile = double(kTile * classes * parameters.width);
  const double texts_per_tile = std::max(kCachedFloats / per_text / kTiles, 4 * per_tile / per_text);
  const int64_t quickest = kTiles * int64_t(std::clamp(texts_per_tile, 1.0, double(kTile)));
  if (examples.has_idf) return quickest;
  const double stable = kStableStep / (rate * likeness);
  return stable < double(quickest) ? std::max<int64_t>(int64_t(stable), 1) : quickest;
}

}  // namespace

Trainer::Trainer(const Examples& examples, const Targets& targets, const Parameters& parameters,
                 const TrainerOptions& options)
    : examples_(examples),
      targets_(targets),
      parameters_(parameters),
      options_(options),
      loss_(loss_kernels().named(options.loss.c_str())),
      stride_(row_stride(parameters.width)),
      padded_width_(padded(parameters.width)),
      likeness_(examples.has_idf ? 0 : examples.likeness(targets.weights, examples.idf_squared.data()).mean),
      output_(targets.classes * padded_width_),
      partial_sums_(examples.shards * kLargestBatch * padded_width_),
      hidden_(kLargestBatch * padded_width_),
      steps_(kLargestBatch * padded_width_),
      tiles_(kTiles) {
  if (!loss_) throw std::invalid_argument("Trainer: there is no loss called " + options.loss);
  for (Tile& tile : tiles_) {
    tile.columns = Buffer<float>(parameters.width * kTile);
    tile.errors = Buffer<float>(targets.classes * kTile);
  }
  for (int64_t c = 0; c < targets.classes; ++c) {
    std::copy_n(parameters.output + c * parameters.width, parameters.width, &output_[c * padded_width_]);
  }
}

double Trainer::run_epoch(const Epoch& epoch, Penalty* penalty) {
  if (penalty) penalty->prepare(kLargestBatch, output_.data(), padded_width_);
  const double loss = run_windows(examples_, targets_.weights, Random(options_.seed, ++epoch_), epoch,
                                  [&](const Window& window) { return run_window(window, penalty); });
  for (int64_t c = 0; c < targets_.classes; ++c) {
    std::copy_n(&output_[c * padded_width_], parameters_.width, parameters_.output + c * parameters_.width);
  }
  return loss;
}

double Trainer::run_window(const Window& window, Penalty* penalty) {
  const int64_t batch_size =
      choose_batch_size(examples_, parameters_, targets_.classes, likeness_, window.first_rate);

  const int64_t batches = window.batches(batch_size);
  const auto batch_at = [&](int64_t index) { return window.batch(index, batch_size); };
  // Even phases finish one batch and start the next; odd ones go through the output layer.
  run_phases(2 * batches + 1, examples_.shards, [&](int64_t phase, int shard) {
    const int64_t index = phase / 2;
    if (phase % 2) {
      const Batch batch = batch_at(index);
      const Range own = share(kTiles, examples_.shards - 1 - shard, examples_.shards);
      for (int64_t tile = own.begin; tile < own.end; ++tile) find_steps(batch, int(tile));
      if (penalty) penalty->decide(batch, shard);
      return;
    }
    if (index > 0) {
      update_table(shard);
      update_output(shard);
      if (penalty) penalty->update(batch_at(index - 1), shard);
    }
    if (index == batches) return;
    for (int64_t i = (index + 1) * batch_size; i < std::min((index + 2) * batch_size, window.size); ++i) {
      __builtin_prefetch(&examples_.offsets[window.texts[i] * examples_.shards + shard]);
      __builtin_prefetch(&examples_.norms[window.texts[i]]);
      __builtin_prefetch(&targets_.offsets[window.texts[i]]);
    }
    sum_rows(batch_at(index), shard);
    if (penalty) penalty->read(batch_at(index), shard);
  });
  double loss = 0;
  for (Tile& tile : tiles_) loss += std::exchange(tile.loss, 0);
  return loss;
}

void Trainer::sum_rows(const Batch& batch, int shard) {
  const auto sum = row_kernels().f32.sum;
  const int32_t* rows = examples_.rows.data();
  const auto rows_of = [&](int64_t i) { return examples_.of(batch.texts[i], shard); };
  for (int64_t i = 0; i < batch.size; ++i) {
    __builtin_prefetch(rows + rows_of(i).begin);
    __builtin_prefetch(targets_.labels + targets_.offsets[batch.texts[i]]);
    __builtin_prefetch(&examples_.norms[batch.texts[i]]);
  }
  float* sums = &partial_sums_[shard * kLargestBatch * padded_width_];
  for (int64_t i = 0; i < batch.size; ++i) {
    if (i + 1 < batch.size) {
      const Range next = rows_of(i + 1);
      for (int64_t at = next.begin; at < std::min(next.end, next.begin + 256); at += 16)
        __builtin_prefetch(rows + at);
    }
    const Range own = rows_of(i);
    sum(parameters_.table, stride_, rows + own.begin, own.size(), nullptr, sums + i * padded_width_);
  }
}

void Trainer::find_steps(const Batch& batch, int index) {
  Tile& tile = tiles_[index];
  const Range part = share(batch.size, index, kTiles);
  tile.texts = batch.texts + part.begin;
  tile.first = part.begin;
  tile.size = part.size();
  find_logits(tile);
  find_errors(tile, batch.rate);
  pass_back(tile);
}

// Adds up the shards' sums, and takes the hidden vectors through the output matrix.
void Trainer::find_logits(Tile& tile) {
  const int64_t width = parameters_.width;
  float* columns = tile.columns.data();
  for (int64_t t = 0; t < tile.size; ++t) {
    float* hidden = &hidden_[(tile.first + t) * padded_width_];
    const float* sums = &partial_sums_[(tile.first + t) * padded_width_];
    const float scale = examples_.norms[tile.texts[t]].scale;
    for (int64_t d = 0; d < width; ++d) hidden[d] = scale * sums[d];
    for (int shard = 1; shard < examples_.shards; ++shard) {
      sums += kLargestBatch * padded_width_;
      for (int64_t d = 0; d < width; ++d) hidden[d] += scale * sums[d];
    }
    for (int64_t d = 0; d < width; ++d) columns[d * kTile + t] = hidden[d];
  }
  float* logits = tile.errors.data();
  product_kernels().f32.multiply({output_.data(), padded_width_, 1}, {columns, kTile}, targets_.classes,
                                 width, kTile, {logits, kTile});
  for (int64_t c = 0; parameters_.bias && c < targets_.classes; ++c) {
    const float bias = parameters_.bias[c];
    for (int64_t t = 0; t < kTile; ++t) logits[c * kTile + t] += bias;
  }
}

// Gives the loss each text's rate and true labels.
void Trainer::find_errors(Tile& tile, float rate) {
  LossTile& output = tile.output;
  std::fill_n(output.rates, kTile, 0.f);
  tile.true_labels.clear();
  for (int32_t t = 0; t < tile.size; ++t) {
    const int64_t text = tile.texts[t];
    int64_t begin = targets_.offsets[text], end = targets_.offsets[text + 1];
    if (options_.draws_one_label && end - begin > 1) {
      begin += int64_t(Random(options_.seed + uint64_t(epoch_), ~uint64_t(text)).below(end - begin));
      end = begin + 1;
    }
    output.rates[t] = -std::min(rate * targets_.weight(text), options_.highest_rate);
    for (int64_t at = begin; at < end; ++at) {
      const int32_t label = targets_.labels[at];
      const float logit = tile.errors[label * kTile + t] -= options_.margin;
      tile.true_labels.emplace_back() = {t, label, logit, 1.f / float(end - begin)};
      if (!(std::abs(logit) < kDivergedLogit)) tile.loss = HUGE_VAL;
    }
  }
  output.logits = tile.errors.data();
  output.classes = targets_.classes;
  output.true_labels = tile.true_labels.data();
  output.true_count = int64_t(tile.true_labels.size());
  output.skip_below = options_.skip_below;
  loss_(output);
  tile.loss = std::accumulate(output.losses, output.losses + tile.size, tile.loss);
}

// Turns the errors into the step for each text's rows, and scales its hidden vector for update_output().
void Trainer::pass_back(Tile& tile) {
  const int64_t width = parameters_.width;
  float *steps = &steps_[tile.first * padded_width_], *hidden = &hidden_[tile.first * padded_width_];
  product_kernels().f32.multiply({tile.errors.data(), 1, kTile}, {output_.data(), padded_width_}, tile.size,
                                 targets_.classes, width, {steps, padded_width_});
  for (int64_t t = 0; t < tile.size; ++t, steps += padded_width_, hidden += padded_width_) {
    const float rate = tile.output.moves[t] ? options_.output_rate : 0;
    for (int64_t d = 0; rate != 1 && d < width; ++d) hidden[d] *= rate;
    const float scale = examples_.norms[tile.texts[t]].scale;
    for (int64_t d = 0; d < width; ++d) steps[d] *= scale;
  }
}

void Trainer::update_table(int shard) {
  const auto add = row_kernels().f32.add_by_idf_squared;
  const auto first_idf_squared = int32_t(examples_.has_idf ? 0 : examples_.first_merged_row - 1);
  // Backwards, so that the rows read last, which are still in the cache, are written first.
  for (auto tile = tiles_.rbegin(); tile != tiles_.rend(); ++tile) {
    for (int64_t t = tile->size - 1; t >= 0; --t) {
      if (!tile->output.moves[t]) continue;
      const Range own = examples_.of(tile->texts[t], shard);
      add(parameters_.table, stride_, examples_.rows.data() + own.begin, own.size(),
          examples_.idf_squared.data(), first_idf_squared, &steps_[(tile->first + t) * padded_width_]);
    }
  }
}

void Trainer::update_output(int shard) {
  const Range labels = share(targets_.classes, shard, examples_.shards);
  float* own = output_.data() + labels.begin * padded_width_;
  for (const Tile& tile : tiles_) {
    product_kernels().f32.accumulate({tile.errors.data() + labels.begin * kTile, kTile, 1},
                                     {&hidden_[tile.first * padded_width_], padded_width_}, labels.size(),
                                     tile.size, parameters_.width, {own, padded_width_});
  }
  if (options_.longest_output < HUGE_VALF)
    row_kernels().f32.shorten(own, padded_width_, labels.size(), options_.longest_output);
}

}  // namespace pyaan
