#include "scbow/sparse/trainer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/parallel.h"

namespace pyaan {
namespace {

constexpr int64_t kBatch = 32;
constexpr float kHingeGoal = 2, kDivergedScore = 1e7f;  // As for the dense table.

struct Truth {
  const int32_t* labels;
  int64_t count;

  void remove_from(std::vector<Scored>& list) const {
    const auto is_true = [&](Scored entry) {
      return std::find(labels, labels + count, entry.label) < labels + count;
    };
    list.erase(std::remove_if(list.begin(), list.end(), is_true), list.end());
  }
};

// Each loss lists its slopes for the labels where they matter, and returns its value.
float softmax_slopes(Scores& scores, Truth truth, const SparseOptions& options, std::vector<Scored>& slopes) {
  // The margin shrinks the true labels' part of the total.
  const float log_whole = scores.log_sum_exp(1), kept = std::exp(-options.margin);
  float of_truth = 0, loss = 0;
  for (int64_t i = 0; i < truth.count; ++i) of_truth += std::exp(scores.of(truth.labels[i]) - log_whole);
  const float log_total = log_whole + std::log(std::max(1 - of_truth * (1 - kept), kept));
  scores.above(log_total + std::log(options.skip_below), slopes);
  truth.remove_from(slopes);
  for (Scored& entry : slopes) entry.score = std::exp(entry.score - log_total);
  for (int64_t i = 0; i < truth.count; ++i) {
    const float log_share = scores.of(truth.labels[i]) - options.margin - log_total;
    const float slope = std::exp(log_share) - 1 / float(truth.count);
    if (std::abs(slope) > options.skip_below) slopes.push_back({truth.labels[i], slope});
    loss -= log_share / float(truth.count);
  }
  return loss;
}

float hinge_slopes(Scores& scores, Truth truth, const SparseOptions& options, std::vector<Scored>& slopes) {
  scores.above(options.skip_below, slopes);
  truth.remove_from(slopes);
  for (int64_t i = 0; i < truth.count; ++i) {
    if (const float slope = scores.of(truth.labels[i]) - kHingeGoal; slope < -options.skip_below)
      slopes.push_back({truth.labels[i], slope});
  }
  float loss = 0;
  for (Scored& entry : slopes) {
    entry.score = std::clamp(entry.score, -kHingeGoal, kHingeGoal);
    loss += entry.score * entry.score / 2;
  }
  return loss;
}

}  // namespace

SparseTrainer::SparseTrainer(const Examples& examples, const Targets& targets, const SparseTable& table,
                             const float* bias, const SparseOptions& options)
    : examples_(examples),
      targets_(targets),
      table_(table),
      bias_(bias, table.classes),
      options_(options),
      workers_(examples.shards),
      verdicts_(kBatch) {
  for (Worker& worker : workers_) worker.step_of_label.resize(table.classes);
}

double SparseTrainer::run_epoch(const Epoch& epoch, Penalty* penalty) {
  if (penalty) penalty->prepare(kBatch, nullptr, 0);
  return run_windows(examples_, targets_.weights, Random(options_.seed, ++epoch_), epoch,
                     [&](const Window& window) { return run_window(window, penalty); });
}

double SparseTrainer::run_window(const Window& window, Penalty* penalty) {
  const int stages = penalty ? 3 : 2;
  const auto run_phase = [&](int64_t phase, int shard) {
    const Batch batch = window.batch(phase / stages, kBatch);
    if (phase % stages == stages - 1) {
      update(batch, shard);
      if (penalty) penalty->update(batch, shard);
    } else if (phase % stages) {
      penalty->decide(batch, shard);
    } else {
      find_steps(window, batch, shard);
      if (penalty) penalty->read(batch, shard);
    }
  };
  run_phases(window.batches(kBatch) * stages, examples_.shards, run_phase, options_.threads);
  double loss = 0;
  for (Verdict& verdict : verdicts_) loss += std::exchange(verdict.loss, 0);
  return loss;
}

void SparseTrainer::find_steps(const Window& window, const Batch& batch, int shard) {
  const int shards = examples_.shards;
  for (int64_t i = shard; i < batch.size; i += shards) {
    if (batch.texts - window.texts + i + 2 * shards < window.size) {
      const int64_t later = batch.texts[i + 2 * shards], next = batch.texts[i + shards];
      __builtin_prefetch(&examples_.offsets[later * shards]);
      __builtin_prefetch(&examples_.scale[later]);
      __builtin_prefetch(&targets_.offsets[later]);
      __builtin_prefetch(&targets_.labels[targets_.offsets[next]]);
      const Range own = examples_.of(next);
      for (int64_t at = own.begin; at < own.end; at += 16) __builtin_prefetch(&examples_.rows[at]);
    }
    find_steps(batch.texts[i], batch.rate, workers_[shard], verdicts_[i]);
  }
}

void SparseTrainer::find_steps(int64_t text, float rate, Worker& worker, Verdict& verdict) {
  const Range own = examples_.of(text);
  const float scale = examples_.scale[text];
  const Truth truth{targets_.labels + targets_.offsets[text],
                    targets_.offsets[text + 1] - targets_.offsets[text]};
  worker.scores.compute(table_, bias_, examples_.rows.data() + own.begin, own.size(), scale);
  verdict.steps.clear();
  verdict.loss +=
      (options_.softmax ? softmax_slopes : hinge_slopes)(worker.scores, truth, options_, verdict.steps);
  for (int64_t i = 0; i < truth.count; ++i) {
    if (!(std::abs(worker.scores.of(truth.labels[i])) < kDivergedScore)) verdict.loss = HUGE_VAL;
  }
  const float factor = -scale * std::min(rate * targets_.weight(text), options_.highest_rate);
  for (Scored& step : verdict.steps) step.score *= factor;
}

void SparseTrainer::update(const Batch& batch, int shard) {
  float* step_of_label = workers_[shard].step_of_label.data();
  std::vector<int32_t>& moved = workers_[shard].moved;
  SparseTable own_table = table_;  // Beyond its last row, another thread writes.
  own_table.reach = table_.starts[examples_.table_rows() / examples_.shards * (shard + 1)];
  // Backwards, so that the rows read last, which are still in the cache, are written first.
  for (int64_t i = batch.size - 1; i >= 0; --i) {
    const std::vector<Scored>& steps = verdicts_[i].steps;
    if (steps.empty()) continue;
    moved.clear();
    for (const auto& [label, step] : steps) step_of_label[label] = step, moved.push_back(label);
    const Range own = examples_.of(batch.texts[i], shard);
    sparse_kernels().add(own_table, examples_.rows.data() + own.begin, own.size(),
                         examples_.idf_squared.data(), step_of_label, moved.data(), int64_t(moved.size()));
    for (const Scored& step : steps) step_of_label[step.label] = 0;
  }
}

}  // namespace pyaan
