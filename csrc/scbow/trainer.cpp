#include "scbow/trainer.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "base/random.h"
#include "cpu/matrix_product.h"
#include "cpu/rows.h"
#include "scbow/held_out.h"

namespace pyaan {
namespace {

constexpr int kTiles = 2;  // Of a small batch.
constexpr int64_t kLargestBatch = 4096, kFewestBatches = 128, kLargestUncentred = 256;
constexpr int kWholeTexts = -1;  // In place of a shard.
constexpr float kCentring = 0.9f;
constexpr float kDivergedLogit = 1e7f, kMostShortfall = 4;

// A batch's rows should still be in the cores' own caches when they are updated. But a tile costs the same
// however few texts it holds, so batches stay full where the output layer is the larger part of the work.
int64_t choose_batch_size(const Examples& examples, const Parameters& parameters, int64_t classes,
                          double likeness, float rate) {
  constexpr double kCachedFloats = 128 << 10;
  const double per_text =
      double(examples.rows.size()) / double(examples.size()) * double(row_stride(parameters.width));
  const double per_tile = double(kTile * classes * (parameters.output ? parameters.width : 4));
  const double texts_per_tile = std::max(kCachedFloats / per_text / kTiles, 4 * per_tile / per_text);
  const int64_t quickest = kTiles * int64_t(std::clamp(texts_per_tile, 1.0, double(kTile)));
  if (examples.has_idf()) return quickest;
  const double stable = kStableStep / (rate * likeness);
  return stable < double(quickest) ? std::max<int64_t>(int64_t(stable), 1) : quickest;
}

// Threads synchronise twice in a batch, so it grows with their number until each has a cacheful of rows. Only
// unit length texts bear that: under a plain mean, or through an output matrix, the summed steps would
// overshoot.
int64_t choose_tiles(const Examples& examples, const Parameters& parameters) {
  constexpr double kCachedFloats = 128 << 10;
  if (examples.shards == 1 || !examples.has_idf() || parameters.output) return kTiles;
  const double per_text =
      double(examples.rows.size()) / double(examples.size()) * double(padded(parameters.width));
  const auto filling = int64_t(examples.shards * kCachedFloats / per_text);
  const int64_t tiles = std::min({std::max(filling, examples.shards * kTile), kLargestBatch,
                                  examples.size() / kFewestBatches}) /
                        kTile;
  return std::max<int64_t>(tiles > examples.shards ? tiles - tiles % examples.shards : tiles, kTiles);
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
      calibration_step_(options.calibration_count
                            ? (examples.size() + options.calibration_count - 1) / options.calibration_count
                            : 0),
      likeness_(examples.has_idf() ? 0 : examples.likeness()),
      largest_batch_(choose_tiles(examples, parameters) * kTile),
      output_(parameters.output ? targets.classes * padded_width_ : 0),
      partial_sums_(std::max(examples.shards * kTiles * kTile, largest_batch_) * padded_width_),
      hidden_(largest_batch_ * padded_width_),
      steps_(largest_batch_ * padded_width_),
      own_updates_(options.calibration_count * parameters.width),
      tiles_(largest_batch_ / kTile) {
  if (!loss_) throw std::invalid_argument("Trainer: there is no loss called " + options.loss);
  if (!parameters.output && parameters.width != targets.classes) {
    throw std::invalid_argument("Trainer: without an output matrix the width must be the number of classes");
  }
  for (Tile& tile : tiles_) {
    tile.columns = Buffer<float>(parameters.width * kTile);
    tile.errors = Buffer<float>(targets.classes * kTile);
    tile.step_sum = Buffer<float>(padded_width_);
  }
  for (int64_t c = 0; parameters.output && c < targets.classes; ++c) {
    std::copy_n(parameters.output + c * parameters.width, parameters.width, &output_[c * padded_width_]);
  }
}

double Trainer::run_epoch(const Epoch& epoch, Penalty* penalty) {
  if (penalty) penalty->prepare(kTiles * kTile, parameters_.output ? output_.data() : nullptr, padded_width_);
  total_rate_ += (epoch.first_rate + epoch.last_rate) / 2;
  const double loss = run_windows(examples_, targets_.weights, Random(options_.seed, ++epoch_), epoch,
                                  [&](const Window& window) { return run_window(window, penalty); });
  for (int64_t c = 0; parameters_.output && c < targets_.classes; ++c) {
    std::copy_n(&output_[c * padded_width_], parameters_.width, parameters_.output + c * parameters_.width);
  }
  return loss;
}

double Trainer::run_window(const Window& window, Penalty* penalty) {
  // A penalty's own steps are tuned to small batches.
  used_tiles_ = penalty ? kTiles : int(tiles_.size());
  const int64_t batch_size =
      is_large() ? used_tiles_ * kTile
                 : choose_batch_size(examples_, parameters_, targets_.classes, likeness_, window.first_rate);

  const int64_t batches = window.batches(batch_size);
  const auto batch_at = [&](int64_t index) { return window.batch(index, batch_size); };
  // Even phases finish one batch and start the next; odd ones go through the output layer.
  run_phases(2 * batches + 1, examples_.shards, [&](int64_t phase, int shard) {
    const int64_t index = phase / 2;
    if (phase % 2) {
      const Batch batch = batch_at(index);
      const Range own = share(used_tiles_, examples_.shards - 1 - shard, examples_.shards);
      if (is_large()) {
        const Range texts{share(batch.size, own.begin, used_tiles_).begin,
                          share(batch.size, own.end, used_tiles_).begin};
        sum_rows(batch, texts, kWholeTexts);
      }
      for (int64_t tile = own.begin; tile < own.end; ++tile) find_steps(batch, int(tile));
      if (penalty) penalty->decide(batch, shard);
      return;
    }
    if (index > 0) {
      update_table(shard);
      if (parameters_.output) update_output(shard);
      if (penalty) penalty->update(batch_at(index - 1), shard);
    }
    if (index == batches || is_large()) return;
    for (int64_t i = (index + 1) * batch_size; i < std::min((index + 2) * batch_size, window.size); ++i) {
      __builtin_prefetch(&examples_.offsets[window.texts[i] * examples_.shards + shard]);
      __builtin_prefetch(&examples_.scale[window.texts[i]]);
      __builtin_prefetch(&targets_.offsets[window.texts[i]]);
    }
    sum_rows(batch_at(index), {0, batch_at(index).size}, shard);
    if (penalty) penalty->read(batch_at(index), shard);
  });
  double loss = 0;
  for (Tile& tile : tiles_) loss += std::exchange(tile.loss, 0);
  return loss;
}

bool Trainer::is_large() const { return used_tiles_ > kTiles; }
bool Trainer::centres() const { return used_tiles_ * kTile > kLargestUncentred; }

void Trainer::sum_rows(const Batch& batch, Range texts, int shard) {
  const auto sum = row_kernels().f32.sum;
  const int32_t* rows = examples_.rows.data();
  const auto rows_of = [&](int64_t i) {
    return shard == kWholeTexts ? examples_.of(batch.texts[i]) : examples_.of(batch.texts[i], shard);
  };
  for (int64_t i = texts.begin; i < texts.end; ++i) {
    __builtin_prefetch(rows + rows_of(i).begin);
    __builtin_prefetch(targets_.labels + targets_.offsets[batch.texts[i]]);
    __builtin_prefetch(&examples_.scale[batch.texts[i]]);
  }
  float* sums = &partial_sums_[std::max(shard, 0) * kTiles * kTile * padded_width_];
  for (int64_t i = texts.begin; i < texts.end; ++i) {
    if (i + 1 < texts.end) {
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
  const Range part = share(batch.size, index, used_tiles_);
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
  float* columns = parameters_.output ? tile.columns.data() : tile.errors.data();
  for (int64_t t = 0; t < tile.size; ++t) {
    float* hidden = &hidden_[(tile.first + t) * padded_width_];
    const float* sums = &partial_sums_[(tile.first + t) * padded_width_];
    const float scale = examples_.scale[tile.texts[t]];
    for (int64_t d = 0; d < width; ++d) hidden[d] = scale * sums[d];
    for (int shard = 1; !is_large() && shard < examples_.shards; ++shard) {
      sums += kTiles * kTile * padded_width_;
      for (int64_t d = 0; d < width; ++d) hidden[d] += scale * sums[d];
    }
    for (int64_t d = 0; d < width; ++d) columns[d * kTile + t] = hidden[d];
  }
  float* logits = tile.errors.data();
  if (parameters_.output) {
    product_kernels().f32.multiply({output_.data(), padded_width_, 1}, {columns, kTile}, targets_.classes,
                                   width, kTile, {logits, kTile});
  }
  for (int64_t c = 0; parameters_.bias && c < targets_.classes; ++c) {
    const float bias = parameters_.bias[c];
    for (int64_t t = 0; t < kTile; ++t) logits[c * kTile + t] += bias;
  }
}

// Gives the loss each text's rate and true labels.
void Trainer::find_errors(Tile& tile, float rate) {
  LossTile& verdict = tile.verdict;
  std::fill_n(verdict.rates, kTile, 0.f);
  tile.true_labels.clear();
  for (int32_t t = 0; t < tile.size; ++t) {
    const int64_t text = tile.texts[t];
    int64_t begin = targets_.offsets[text], end = targets_.offsets[text + 1];
    if (options_.draws_one_label && end - begin > 1) {
      begin += int64_t(Random(options_.seed + uint64_t(epoch_), ~uint64_t(text)).below(end - begin));
      end = begin + 1;
    }
    verdict.rates[t] = -std::min(rate * targets_.weight(text), options_.highest_rate);
    for (int64_t at = begin; at < end; ++at) {
      const int32_t label = targets_.labels[at];
      const float logit = tile.errors[label * kTile + t] -= options_.margin;
      tile.true_labels.emplace_back() = {t, label, logit, 1.f / float(end - begin)};
      if (!(std::abs(logit) < kDivergedLogit)) tile.loss = HUGE_VAL;
    }
  }
  verdict.logits = tile.errors.data();
  verdict.classes = targets_.classes;
  verdict.true_labels = tile.true_labels.data();
  verdict.true_count = int64_t(tile.true_labels.size());
  // Through an output matrix thousands of false labels can be above 0 at once, and would drown the true one.
  verdict.most_shortfall = parameters_.output ? kMostShortfall : HUGE_VALF;
  verdict.skip_below = options_.skip_below;
  loss_(verdict);
  tile.loss = std::accumulate(verdict.losses, verdict.losses + tile.size, tile.loss);
}

// Turns the errors into the step for each text's rows, and scales its hidden vector for update_output().
void Trainer::pass_back(Tile& tile) {
  const int64_t width = parameters_.width;
  float *steps = &steps_[tile.first * padded_width_], *hidden = &hidden_[tile.first * padded_width_];
  if (parameters_.output) {
    product_kernels().f32.multiply({tile.errors.data(), 1, kTile}, {output_.data(), padded_width_}, tile.size,
                                   targets_.classes, width, {steps, padded_width_});
  }
  std::fill_n(tile.step_sum.data(), width, 0.f);
  tile.moving = 0;
  for (int64_t t = 0; t < tile.size; ++t, steps += padded_width_, hidden += padded_width_) {
    if (!tile.verdict.moves[t]) {
      if (parameters_.output) std::fill_n(hidden, width, 0.f);
      continue;
    }
    if (!parameters_.output) {
      for (int64_t d = 0; d < width; ++d) steps[d] = tile.errors[d * kTile + t];
    } else if (options_.output_rate != 1) {
      for (int64_t d = 0; d < width; ++d) hidden[d] *= options_.output_rate;
    }
    if (calibration_step_ && tile.texts[t] == calibration_text(tile.texts[t] / calibration_step_)) {
      float* own = &own_updates_[tile.texts[t] / calibration_step_ * width];
      for (int64_t d = 0; d < width; ++d) own[d] += steps[d];
    }
    ++tile.moving;
    for (int64_t d = 0; centres() && d < width; ++d) tile.step_sum[d] += steps[d];
    const float scale = examples_.scale[tile.texts[t]];
    for (int64_t d = 0; d < width; ++d) steps[d] *= scale;
  }
}

// Another thread has read these texts, so they are not in this one's cache.
void Trainer::prefetch_rows(const Tile& tile, int shard) const {
  for (int64_t t = 0; t < tile.size; ++t) {
    if (tile.verdict.moves[t])
      __builtin_prefetch(examples_.rows.data() + examples_.of(tile.texts[t], shard).begin);
  }
}

void Trainer::update_table(int shard) {
  const auto add = row_kernels().f32.add_by_idf_squared;
  const auto first_idf_squared = int32_t(examples_.has_idf() ? 0 : examples_.first_merged_row - 1);
  // The part that all of a large batch's steps share would pile up in the common rows and overshoot.
  const int64_t width = parameters_.width;
  std::vector<float> shared, centred;
  if (centres()) {
    shared = centred = std::vector<float>(padded_width_);
    int64_t moving = 0;
    for (const Tile& tile : tiles_) {
      moving += tile.moving;
      for (int64_t d = 0; d < width; ++d) shared[d] += tile.step_sum[d];
    }
    for (float& value : shared) value *= kCentring / float(std::max(moving, kLargestUncentred));
  }
  // Backwards, so that the rows read last, which are still in the cache, are written first.
  for (auto tile = tiles_.rend() - used_tiles_; tile != tiles_.rend(); ++tile) {
    if (is_large() && tile + 1 != tiles_.rend()) prefetch_rows(tile[1], shard);
    for (int64_t t = tile->size - 1; t >= 0; --t) {
      if (!tile->verdict.moves[t]) continue;
      const Range own = examples_.of(tile->texts[t], shard);
      const float* step = &steps_[(tile->first + t) * padded_width_];
      if (centres()) {
        const float scale = examples_.scale[tile->texts[t]];
        for (int64_t d = 0; d < width; ++d) centred[d] = step[d] - scale * shared[d];
        step = centred.data();
      }
      add(parameters_.table, stride_, examples_.rows.data() + own.begin, own.size(),
          examples_.idf_squared.data(), first_idf_squared, step);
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

// One from each run of texts, at a place that varies: labels that take turns would keep step with a fixed
// one.
int64_t Trainer::calibration_text(int64_t run) const {
  const uint64_t fraction = uint32_t(run) * 2654435769u;  // Of 2^32, in steps of the golden ratio.
  return std::min(run * calibration_step_ + int64_t(fraction * calibration_step_ >> 32),
                  examples_.size() - 1);
}

std::vector<int64_t> Trainer::calibration_texts() const {
  std::vector<int64_t> texts;
  for (int64_t run = 0; calibration_step_ && run * calibration_step_ < examples_.size(); ++run)
    texts.push_back(calibration_text(run));
  return texts;
}

std::vector<float> Trainer::held_out_logits() const {
  return pyaan::held_out_logits(examples_, parameters_, targets_.classes, calibration_texts(),
                                own_updates_.data(), total_rate_, options_.loss == "softmax");
}

}  // namespace pyaan
