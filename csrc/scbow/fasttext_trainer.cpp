#include "scbow/fasttext_trainer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "cpu/rows.h"
#include "scbow/trainer.h"

namespace pyaan {
namespace {

constexpr int64_t kMostInBatch = 16;
constexpr float kDivergedError = 1e15f;

std::vector<int32_t> urn_of(const std::vector<int64_t>& counts) {
  double total = 0;
  for (const int64_t count : counts) total += std::sqrt(double(count));
  const double per_root = double(4096 + 16 * counts.size()) / std::max(total, 1.0);
  std::vector<int32_t> urn;
  for (size_t label = 0; label < counts.size(); ++label)
    urn.insert(urn.end(), size_t(std::sqrt(double(counts[label])) * per_root) + 1, int32_t(label));
  return urn;
}

}  // namespace

FastTextTrainer::FastTextTrainer(const Examples& examples, const Targets& targets,
                                 const Parameters& parameters, const std::vector<int64_t>& label_counts,
                                 std::optional<int> negatives, uint64_t seed)
    : examples_(examples),
      targets_(targets),
      parameters_(parameters),
      negatives_(negatives),
      seed_(seed),
      stride_(row_stride(parameters.width)),
      likeness_(examples.likeness(targets.weights, examples.idf_squared.data()).mean),
      tree_(label_counts),
      output_(targets.classes * stride_),
      sums_(examples.shards * kMostInBatch * stride_),
      steps_(kMostInBatch * stride_),
      random_(seed) {
  if (negatives) urn_ = urn_of(label_counts);
  for (int64_t c = 0; c < targets.classes; ++c)
    std::copy_n(parameters.output + c * parameters.width, parameters.width, &output_[c * stride_]);
}

double FastTextTrainer::run_epoch(const Epoch& epoch) {
  const double loss = run_windows(examples_, nullptr, Random(seed_, ++epoch_), epoch,
                                  [&](const Window& window) { return run_window(window); });
  for (int64_t c = 0; c < targets_.classes; ++c)
    std::copy_n(&output_[c * stride_], parameters_.width, parameters_.output + c * parameters_.width);
  return loss;
}

double FastTextTrainer::run_window(const Window& window) {
  const int64_t *order = window.texts, size = window.size;
  // All texts pass a tree's first forks, so their steps are more alike than their words tell.
  const double stable = kStableStep / (window.first_rate * likeness_ * (negatives_ ? 1 : 4));
  const auto batch = int64_t(std::clamp(stable, 1.0, double(kMostInBatch)));
  const RowKernels<float>& kernels = row_kernels().f32;
  const int32_t* rows = examples_.rows.data();
  // Even phases finish one batch and start the next; odd ones go through the output layer.
  run_phases(2 * window.batches(batch) + 1, examples_.shards, [&](int64_t phase, int shard) {
    const int64_t first = phase / 2 * batch, end = std::min(first + batch, size);
    if (phase % 2) {
      const float rate = window.batch(phase / 2, batch).rate;
      for (int64_t i = first; shard == 0 && i < end; ++i) find_step(order[i], i - first, rate);
      return;
    }
    for (int64_t i = first - batch; first > 0 && i < std::min(first, size); ++i) {
      const Range own = examples_.of(order[i], shard);
      kernels.add_by_idf_squared(parameters_.table, stride_, rows + own.begin, own.size(),
                                 examples_.idf_squared.data(), int32_t(examples_.first_merged_row - 1),
                                 &steps_[i % batch * stride_]);
    }
    for (int64_t i = first; i < end; ++i) {
      const int64_t later = order[std::min(i + 8, size - 1)], soon = order[std::min(i + 4, size - 1)];
      __builtin_prefetch(&examples_.offsets[later * examples_.shards + shard]);
      __builtin_prefetch(&targets_.offsets[later]);
      __builtin_prefetch(&examples_.norms[later]);
      __builtin_prefetch(rows + examples_.of(soon, shard).begin);
      __builtin_prefetch(targets_.labels + targets_.offsets[soon]);
      const Range own = examples_.of(order[i], shard);
      kernels.sum(parameters_.table, stride_, rows + own.begin, own.size(), nullptr,
                  &sums_[(shard * kMostInBatch + i - first) * stride_]);
    }
  });
  return std::exchange(loss_, 0);
}

void FastTextTrainer::choose_rows(const int32_t* labels, int64_t count) {
  const int32_t label = labels[random_.below(count)];
  const auto choose = [&](int32_t row, bool truth) {
    rows_.push_back(row);
    truths_.push_back(truth);
    for (int64_t d = 0; d < stride_; d += 16) __builtin_prefetch(&output_[row * stride_ + d]);
  };
  if (!negatives_) return tree_.climb(label, choose);
  choose(label, true);
  // fastText also draws the text's other labels, which holds all their probabilities down.
  while (targets_.classes > count && int64_t(rows_.size()) <= *negatives_) {
    const int32_t drawn = urn_[random_.below(urn_.size())];
    if (std::find(labels, labels + count, drawn) == labels + count) choose(drawn, false);
  }
}

// Moves the output matrix, and leaves the step for the text's rows at its `place` in the batch.
void FastTextTrainer::find_step(int64_t text, int64_t place, float rate) {
  rows_.clear();
  truths_.clear();
  const int64_t begin = targets_.offsets[text], labels = targets_.offsets[text + 1] - begin;
  if (labels) choose_rows(targets_.labels + begin, labels);

  float *hidden = &sums_[place * stride_], *step = &steps_[place * stride_];
  const float scale = examples_.norms[text].scale;
  for (int shard = 1; shard < examples_.shards; ++shard) {
    for (int64_t d = 0; d < stride_; ++d) hidden[d] += hidden[shard * kMostInBatch * stride_ + d];
  }
  const auto count = int64_t(rows_.size());
  errors_.resize(count);
  for (int64_t i = 0; i < count; ++i) {
    errors_[i] = scale * dot(&output_[rows_[i] * stride_], hidden, stride_);
    if (!(std::abs(errors_[i]) < kDivergedError)) loss_ = HUGE_VAL;
  }
  stepped_sigmoid(errors_.data(), count, errors_.data());
  double likelihood = 1;
  for (int64_t i = 0; i < count; ++i) {
    const float error = truths_[i] - errors_[i];
    likelihood *= 1.00001 - std::abs(error);
    errors_[i] = rate * scale * error;
  }
  loss_ -= std::log(std::max(likelihood, 1e-300));
  const RowKernels<float>& kernels = row_kernels().f32;
  kernels.sum(output_.data(), stride_, rows_.data(), count, errors_.data(), step);
  kernels.add(output_.data(), stride_, rows_.data(), count, errors_.data(), hidden);
}

}  // namespace pyaan
