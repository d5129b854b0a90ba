#include "scbow/adversary/gated.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "cpu/rows.h"

namespace pyaan {
namespace {

constexpr float kFirstSquares = 1e-12f;  // Keeps AdaGrad from dividing by zero.
constexpr uint64_t kGuesserStream = uint64_t(1) << 62;

Buffer<float> filled(int64_t size, float value) {
  Buffer<float> buffer(size);
  std::fill_n(buffer.data(), size, value);
  return buffer;
}

}  // namespace

Adversary::Adversary(const Examples& examples, const Targets& targets, Cells cells, const float* pressure,
                     float* table, int64_t width, const AdversaryOptions& options)
    : examples_(examples),
      targets_(targets),
      cells_(std::move(cells)),
      lineups_(cells_, targets.classes),
      options_(options),
      table_(table),
      width_(width),
      stride_(row_stride(width)),
      slot_of_row_(examples.table_rows()),
      guesser_(cells_.size() * kGates),
      guesser_squares_(filled(cells_.size(), kFirstSquares)),
      directions_(targets.classes * stride_),
      output_sum_(width),
      shards_(examples.shards) {
  for (int64_t row = 0; row < examples.table_rows(); ++row) {
    slot_of_row_[row] = pressure[row] > 0 ? int32_t(pushes_.size()) : -1;
    if (pressure[row] > 0) pushes_.push_back(pressure[row] * examples.gain[row]);
  }
  gates_ = filled(int64_t(pushes_.size()) * kGates, options.gate_start);
  gate_squares_ = filled(int64_t(pushes_.size()), kFirstSquares);
  Random random(options.seed, kGuesserStream);
  for (int64_t i = 0; i < guesser_.size(); ++i) guesser_[i] = random.within(options.guess_start);
}

Adversary::Adversary(const Examples& examples, const Targets& targets, Cells cells, const float* pressure,
                     const SparseTable& table, const AdversaryOptions& options)
    : Adversary(examples, targets, std::move(cells), pressure, table.weights, 0, options) {
  sparse_ = table;
}

void Adversary::prepare(int64_t largest_batch, const float* output, int64_t output_stride) {
  ++epoch_;
  output_ = output;
  output_stride_ = output_stride;
  find_directions();
  verdicts_.resize(largest_batch);
  for (Shard& shard : shards_) {
    shard.starts.resize(largest_batch + 1);
    shard.views.resize(largest_batch);
    shard.loss = 0;
    shard.guesses = 0;
  }
}

// A label's logit less the mean of the others.
void Adversary::find_directions() {
  const int64_t classes = targets_.classes;
  const auto entry = [&](int64_t c, int64_t d) {
    return output_ ? output_[c * output_stride_ + d] : float(c == d);
  };
  std::fill(output_sum_.begin(), output_sum_.end(), 0.f);
  for (int64_t c = 0; c < classes; ++c) {
    for (int64_t d = 0; d < width_; ++d) output_sum_[d] += entry(c, d);
  }
  const float share = 1.f / float(classes - 1);
  for (int64_t c = 0; c < classes; ++c) {
    for (int64_t d = 0; d < width_; ++d) {
      directions_[c * stride_ + d] = entry(c, d) - share * (output_sum_[d] - entry(c, d));
    }
  }
}

// Keeps the rows that have a weight for the label, as its entries, and returns their number.
int64_t Adversary::read_entries(int32_t label, int32_t* rows, int32_t* slots, int64_t count,
                                float* votes) const {
  int64_t kept = 0;
  for (int64_t i = 0; i < count; ++i) {
    const int32_t *first = sparse_->labels + sparse_->starts[rows[i]],
                  *end = sparse_->labels + sparse_->starts[rows[i] + 1];
    const int32_t* place = std::lower_bound(first, end, label);
    if (place == end || *place != label) continue;
    rows[kept] = int32_t(place - sparse_->labels);
    slots[kept] = slots[i];
    votes[kept] = table_[rows[kept]];
    ++kept;
  }
  return kept;
}

void Adversary::read(const Batch& batch, int index) {
  const GateKernels& kernels = gate_kernels();
  Shard& shard = shards_[index];
  int64_t end = 0;
  for (int64_t i = 0; i < batch.size; shard.starts[++i] = end) {
    const int32_t cell = cells_.of_text[batch.texts[i]];
    if (cell == kNoCell) continue;
    const Range own = examples_.of(batch.texts[i], index);
    if (const auto needed = size_t(end + own.size()); needed > shard.rows.size()) {
      for (auto* list : {&shard.rows, &shard.slots}) list->resize(2 * needed);
      for (auto* list : {&shard.votes, &shard.steps}) list->resize(2 * needed);
    }
    const int32_t *all = examples_.rows.data(), *slot_of_row = slot_of_row_.data();
    int32_t *rows = shard.rows.data() + end, *slots = shard.slots.data() + end;
    int64_t count = 0;
    for (int64_t at = own.begin; at < own.end; ++at) {
      const int32_t row = all[at], slot = slot_of_row[row];
      rows[count] = row;
      slots[count] = slot;
      count += slot >= 0;
    }
    float* votes = shard.votes.data() + end;
    if (sparse_) {
      count = read_entries(cells_.label[cell], rows, slots, count, votes);
    } else {
      kernels.project(table_, stride_, rows, count, direction(cell), votes);
    }
    kernels.view(gates_.data(), {slots, votes, count}, shard.views[i].values);
    end += count;
  }
}

void Adversary::decide(const Batch& batch, int index) {
  const Range part = share(batch.size, index, examples_.shards);
  for (int64_t i = part.begin; i < part.end; ++i) {
    const int64_t text = batch.texts[i];
    const int32_t cell = cells_.of_text[text];
    if (cell == kNoCell) continue;
    Verdict& verdict = verdicts_[i];
    const float scale = examples_.scale[text];
    verdict.view = {};
    for (const Shard& shard : shards_) {
      for (int g = 0; g < kGates; ++g) verdict.view.values[g] += scale * shard.views[i].values[g];
    }
    Lineup& lineup = verdict.lineup;
    lineups_.draw(cell, cells_.label[cell], Random(options_.seed, (epoch_ << 40) + text), lineup);
    shards_[index].loss += lineup.guess(guesser_.data(), kGates, verdict.view.values);
    ++shards_[index].guesses;
    lineup.loss_gradient(guesser_.data(), kGates, verdict.guess_gradient.values);
    lineup.confusion_gradient(guesser_.data(), kGates, verdict.confusion_gradient.values);
    for (float& value : verdict.guess_gradient.values) value *= scale;
  }
  if (output_ && index == examples_.shards - 1) find_directions();
}

void Adversary::update(const Batch& batch, int index) {
  const GateKernels& kernels = gate_kernels();
  Shard& shard = shards_[index];
  for (int64_t i = 0; i < batch.size; ++i) {
    const int64_t text = batch.texts[i];
    const int32_t cell = cells_.of_text[text];
    if (cell == kNoCell) continue;
    const Verdict& verdict = verdicts_[i];
    const int64_t start = shard.starts[i], count = shard.starts[i + 1] - start;
    const int32_t* slots = shard.slots.data() + start;
    float* steps = shard.steps.data();
    shard.scratch.resize(std::max(shard.scratch.size(), size_t(count * (kGates + 1))));
    kernels.learn(gates_.data(), gate_squares_.data(), {slots, shard.votes.data() + start, count},
                  verdict.guess_gradient.values, verdict.confusion_gradient.values, options_.gate_rate, steps,
                  shard.scratch.data());
    const float rate = -batch.rate * options_.strength * targets_.weight(text) * examples_.scale[text];
    for (int64_t f = 0; f < count; ++f) steps[f] *= rate * pushes_[slots[f]];
    const int32_t* rows = shard.rows.data() + start;
    if (sparse_) {
      for (int64_t f = 0; f < count; ++f) table_[rows[f]] += steps[f];
    } else {
      row_kernels().f32.add(table_, stride_, rows, count, steps, direction(cell));
    }
    train_guesser(verdict, index);
  }
}

// Row-wise AdaGrad on the shard's own cells.
void Adversary::train_guesser(const Verdict& verdict, int shard) {
  float mean_square = 0;
  for (const float value : verdict.view.values) mean_square += value * value / kGates;
  const Range own = share(cells_.size(), shard, examples_.shards);
  int32_t cells[kLineup];
  float steps[kLineup];
  int count = 0;
  for (int place = 0; place < kLineup; ++place) {
    cells[count] = verdict.lineup.cells[place];
    steps[count] = verdict.lineup.error(place);
    count += uint64_t(cells[count] - own.begin) < uint64_t(own.size());
  }
  for (int i = 0; i < count; ++i) {
    steps[i] *=
        -options_.guess_rate / std::sqrt(guesser_squares_[cells[i]] += steps[i] * steps[i] * mean_square);
  }
  row_kernels().f32.add(guesser_.data(), kGates, cells, count, steps, verdict.view.values);
}

double Adversary::loss() const {
  double total = 0;
  int64_t guesses = 0;
  for (const Shard& shard : shards_) {
    total += shard.loss;
    guesses += shard.guesses;
  }
  return guesses ? total / double(guesses) : std::log(kLineup);
}

}  // namespace pyaan
