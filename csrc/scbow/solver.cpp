#include "scbow/solver.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/parallel.h"
#include "cpu/rows.h"
#include "scbow/variances.h"

namespace pyaan {
namespace {

// A text has this many rivals, and as many more for each true label. All labels would give no better a model.
constexpr int64_t kRivalsPerLabel = 4;
constexpr int64_t kTextsPerShard = 16;  // In a batch, at most.

// Rows stay in one core's cache if each thread sums its own. With very many labels, though, its part of the
// scores would be longer than the rows, so one thread sums them all, and this is 0.
int64_t stride_of_sums(const Parameters& parameters, int64_t classes, int shards) {
  constexpr int64_t kMostSharedSums = 2048;
  if (!parameters.sparse) return row_stride(classes);
  return shards > 1 && classes * shards <= kMostSharedSums ? padded(classes) : 0;
}

}  // namespace

Solver::Solver(const Examples& examples, const Targets& targets, const Parameters& parameters,
               std::vector<float> variances, const SolverOptions& options)
    : examples_(examples),
      targets_(targets),
      parameters_(parameters),
      options_(options),
      bias_(parameters.bias, targets.classes),
      stride_(stride_of_sums(parameters, targets.classes, examples.shards)),
      largest_batch_(kTextsPerShard * std::max(examples.shards, parameters.sparse ? 4 : 2)),
      rivals_per_label_(std::min(kRivalsPerLabel, options.competing ? targets.classes / 2 : targets.classes)),
      variances_(std::move(variances)),
      true_store_(examples.spill),
      rival_store_(examples.spill),
      of_true_(true_store_.zeros(targets.offsets[examples.size()])),
      of_rivals_(
          rival_store_.zeros(rivals_per_label_ * (examples.size() + targets.offsets[examples.size()]))),
      partial_sums_(examples.shards * largest_batch_ * stride_),
      partial_variances_(examples.shards * largest_batch_),
      steps_(largest_batch_),
      likeness_(likeness()) {
  const std::vector<float> zeros(padded(targets.classes));
  workers_.resize(examples.shards,
                  {Hinge(targets.classes, options.competing, options.margin), {}, zeros, zeros, {}, {}});
}

double Solver::likeness() const {
  return examples_.likeness(targets_.weights, variances_.data()).root_mean_square;
}

// The texts of a batch do not see each other's steps, so like ones overshoot together, by a factor of up to
// 1 + the others' number * their likeness. The steps settle if that is under 2 + 2 / cost.
int64_t Solver::stable_batch_size(float cost) const {
  return int64_t(std::clamp(std::min(0.7 + 1.2 / cost, 2.0) / likeness_, 1.0, double(largest_batch_)));
}

void Solver::relearn_variances() {
  const auto squared_duals = [&](int64_t text) {
    const Duals duals = duals_of(text);
    float sum = std::inner_product(duals.of_true, duals.of_true + duals.true_count, duals.of_true, 0.f);
    for (int64_t i = 0; i < duals.rival_count; ++i)
      sum += duals.of_rivals[i].score * duals.of_rivals[i].score;
    return sum;
  };
  const float factor = pyaan::relearn_variances(examples_, parameters_, squared_duals, variances_);
  for (int64_t i = 0; i < true_store_.size(); ++i) of_true_[i] *= factor;
  for (int64_t i = 0; i < rival_store_.size(); ++i) of_rivals_[i].score *= factor;
  likeness_ = likeness();
}

PassTotals Solver::run_epoch(float cost, const float* among, const Epoch& epoch, Penalty* penalty) {
  batch_size_ = stable_batch_size(cost);
  if (penalty) penalty->prepare(batch_size_, nullptr, 0);
  run_windows(examples_, among ? among : targets_.weights, Random(options_.seed, ++epoch_), epoch,
              [&](const Window& window) { return run_window(window, cost, penalty), 0.0; });
  PassTotals all;
  for (Worker& worker : workers_) {
    const PassTotals own = std::exchange(worker.totals, {});
    all.loss += own.loss, all.gain += own.gain;
    all.scale_slope += own.scale_slope, all.scale_curvature += own.scale_curvature;
  }
  return all;
}

void Solver::run_window(const Window& window, float cost, Penalty* penalty) {
  const int64_t batches = window.batches(batch_size_);
  const auto batch_at = [&](int64_t index) { return window.batch(index, batch_size_); };
  // Even phases finish one batch and start the next; odd ones find the steps.
  run_phases(2 * batches + 1, examples_.shards, [&](int64_t phase, int shard) {
    const int64_t index = phase / 2;
    if (phase % 2) {
      find_steps(batch_at(index), cost, shard);
      if (penalty) penalty->decide(batch_at(index), shard);
      return;
    }
    if (index > 0) update(batch_at(index - 1), shard);
    if (index > 0 && penalty) penalty->update(batch_at(index - 1), shard);
    if (index == batches) return;
    if (index + 1 < batches) prefetch(batch_at(index + 1), shard);
    sum_rows(batch_at(index), shard);
    if (penalty) penalty->read(batch_at(index), shard);
  });
}

Duals Solver::duals_of(int64_t text) const {
  const int64_t first = targets_.offsets[text], count = targets_.offsets[text + 1] - first;
  return {targets_.labels + first, of_true_ + first, count, of_rivals_ + rivals_per_label_ * (text + first),
          rivals_per_label_ * (1 + count)};
}

SparseTable Solver::part_of_table(int shard) const {
  SparseTable table = *parameters_.sparse;  // Beyond its last row, another thread writes.
  table.reach = table.starts[examples_.table_rows() / examples_.shards * (shard + 1)];
  return table;
}

void Solver::prefetch(const Batch& batch, int shard) const {
  for (const int64_t* text = batch.texts; text < batch.texts + batch.size; ++text) {
    __builtin_prefetch(&examples_.offsets[*text * examples_.shards + shard]);
    __builtin_prefetch(&examples_.norms[*text]);
    __builtin_prefetch(&targets_.offsets[*text]);
  }
}

void Solver::sum_rows(const Batch& batch, int shard) {
  const int32_t* rows = examples_.rows.data();
  const Range stepped = share(batch.size, shard, examples_.shards);
  for (int64_t i = stepped.begin; i < stepped.end; ++i) {
    const Duals duals = duals_of(batch.texts[i]);
    __builtin_prefetch(duals.true_labels), __builtin_prefetch(duals.of_true);
    __builtin_prefetch(duals.of_rivals);
  }
  const auto sum = row_kernels().f32.sum;
  float* sums = &partial_sums_[shard * largest_batch_ * stride_];
  for (int64_t i = 0; i < batch.size; ++i)
    __builtin_prefetch(rows + examples_.of(batch.texts[i], shard).begin);
  for (int64_t i = 0; i < batch.size; ++i) {
    const Range own = examples_.of(batch.texts[i], shard);
    const Range next = examples_.of(batch.texts[std::min(i + 1, batch.size - 1)], shard);
    prefetch_row(rows + next.begin, std::min<int64_t>(next.size(), 256));
    sum(variances_.data(), 1, rows + own.begin, own.size(), nullptr,
        &partial_variances_[shard * largest_batch_ + i]);
    if (!parameters_.sparse) {
      sum(parameters_.table, stride_, rows + own.begin, own.size(), nullptr, sums + i * stride_);
    } else if (stride_) {
      std::fill_n(sums + i * stride_, stride_, 0.f);
      sparse_kernels().sum(part_of_table(shard), rows + own.begin, own.size(), 1, sums + i * stride_);
    }
  }
}

void Solver::find_steps(const Batch& batch, float cost, int shard) {
  // Small changes are not worth a pass over a text's rows, until a long run has nothing else left to do.
  const float tolerance = std::min(0.05f, std::exp2(-float(epoch_)));
  Worker& worker = workers_[shard];
  const int32_t* rows = examples_.rows.data();
  const Range stepped = share(batch.size, shard, examples_.shards);
  for (int64_t i = stepped.begin; i < stepped.end; ++i) {
    const int64_t text = batch.texts[i];
    const auto [scale, length_per_weight] = examples_.norms[text];
    float variance = 0;
    for (int part = 0; part < examples_.shards; ++part)
      variance += partial_variances_[part * largest_batch_ + i];
    if (!stride_) {
      const Range own = examples_.of(text),
                  next = examples_.of(batch.texts[std::min(i + 1, stepped.end - 1)]);
      prefetch_row(rows + next.begin, std::min<int64_t>(next.size(), 256));
      worker.scores.compute(*parameters_.sparse, bias_, rows + own.begin, own.size(), scale);
    } else {
      float* logits = worker.logits.data();
      const float* base = bias_.values.data();
      for (int part = 0; part < examples_.shards; ++part, base = logits) {
        const float* sums = &partial_sums_[(part * largest_batch_ + i) * stride_];
        for (int64_t c = 0; c < stride_; ++c) logits[c] = base[c] + scale * sums[c];
      }
      worker.scores.view(logits, targets_.classes);
    }
    worker.hinge.step(worker.scores, duals_of(text), variance * length_per_weight,
                      cost * targets_.weight(text), tolerance, steps_[i].changes, worker.totals);
    for (Scored& change : steps_[i].changes) change.score *= scale;
  }
}

void Solver::update(const Batch& batch, int shard) {
  float* of_label = workers_[shard].of_label.data();
  std::vector<int32_t>& moved = workers_[shard].moved;
  // Backwards, so that the rows read last, which are still in the cache, are written first.
  for (int64_t i = batch.size - 1; i >= 0; --i) {
    if (steps_[i].changes.empty()) continue;
    moved.clear();
    for (const auto& [label, change] : steps_[i].changes) of_label[label] = change, moved.push_back(label);
    const Range own = examples_.of(batch.texts[i], shard);
    const int32_t* rows = examples_.rows.data() + own.begin;
    if (parameters_.sparse) {
      sparse_kernels().add(part_of_table(shard), rows, own.size(), variances_.data(), of_label, moved.data(),
                           int64_t(moved.size()));
    } else {
      row_kernels().f32.add_by_idf_squared(parameters_.table, stride_, rows, own.size(), variances_.data(), 0,
                                           of_label);
    }
    for (const int32_t label : moved) of_label[label] = 0;
  }
}

}  // namespace pyaan
