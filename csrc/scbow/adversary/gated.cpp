#include "scbow/adversary/gated.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "cpu/rows.h"

namespace pyaan {
namespace {

constexpr float kFirstSquares = 1e-12f;  // Keeps AdaGrad from dividing by zero.
constexpr uint64_t kDiscriminatorStream = uint64_t(1) << 62;

Buffer<float> filled(int64_t size, float value) {
  Buffer<float> buffer(size);
  std::fill_n(buffer.data(), size, value);
  return buffer;
}

// The last is that of having no label.
std::vector<float> label_shares(const Targets& targets, int64_t texts) {
  std::vector<double> counts(targets.classes + 1);
  for (int64_t text = 0; text < texts; ++text) {
    const int64_t first = targets.offsets[text], end = targets.offsets[text + 1];
    if (first == end) counts.back() += targets.weight(text);
    for (int64_t at = first; at < end; ++at) counts[targets.labels[at]] += targets.weight(text);
  }
  const double total = std::accumulate(counts.begin(), counts.end(), 1e-30);
  std::vector<float> shares;
  for (const double count : counts) shares.push_back(float(count / total));
  return shares;
}

}  // namespace

Adversary::Adversary(const Examples& examples, const Targets& targets, SourceGroups groups,
                     const float* penalty_weight, const Parameters& parameters,
                     const AdversaryOptions& options)
    : examples_(examples),
      targets_(targets),
      groups_(std::move(groups)),
      sampler_(groups_, targets.classes + 1),
      options_(options),
      table_(parameters.sparse ? parameters.sparse->weights : parameters.table),
      width_(parameters.sparse ? 0 : parameters.width),
      stride_(row_stride(width_)),
      sparse_(parameters.sparse),
      slot_of_row_(examples.table_rows()),
      discriminator_(groups_.size() * kGates),
      discriminator_squares_(filled(groups_.size(), kFirstSquares)),
      directions_((targets.classes + 1) * stride_),
      label_shares_(label_shares(targets, examples.size())),
      output_mean_(width_),
      shards_(examples.shards) {
  for (int64_t row = 0; row < examples.table_rows(); ++row) {
    slot_of_row_[row] = penalty_weight[row] > 0 ? int32_t(pushes_.size()) : -1;
    if (penalty_weight[row] > 0) pushes_.push_back(penalty_weight[row] * examples.idf_squared[row]);
  }
  gates_ = filled(int64_t(pushes_.size()) * kGates, options.gate_start);
  gate_squares_ = filled(int64_t(pushes_.size()), kFirstSquares);
  Random random(options.seed, kDiscriminatorStream);
  for (int64_t i = 0; i < discriminator_.size(); ++i)
    discriminator_[i] = random.within(options.discriminator_start);
}

void Adversary::prepare(int64_t largest_batch, const float* output, int64_t output_stride) {
  ++epoch_;
  output_ = output;
  output_stride_ = output_stride;
  find_directions();
  outputs_.resize(largest_batch);
  for (Shard& shard : shards_) {
    shard.starts.resize(largest_batch + 1);
    shard.views.resize(largest_batch);
    shard.loss = 0;
    shard.seen = 0;
  }
}

// A label's logit less that of another text's label, on average. In a plain mean a rare label would count,
// and its logit could then hide a leak among the others at no cost. No label has a logit of 0.
void Adversary::find_directions() {
  const int64_t classes = targets_.classes;
  const auto entry = [&](int64_t c, int64_t d) {
    return c == classes ? 0 : output_ ? output_[c * output_stride_ + d] : float(c == d);
  };
  std::fill(output_mean_.begin(), output_mean_.end(), 0.f);
  for (int64_t c = 0; c < classes; ++c) {
    for (int64_t d = 0; d < width_; ++d) output_mean_[d] += label_shares_[c] * entry(c, d);
  }
  for (int64_t c = 0; c <= classes; ++c) {
    const float others = std::max(1 - label_shares_[c], 1e-3f);
    for (int64_t d = 0; d < width_; ++d)
      directions_[c * stride_ + d] = (entry(c, d) - output_mean_[d]) / others;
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
    const int32_t group = groups_.of_text[batch.texts[i]];
    if (group == kNoGroup) continue;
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
      count = read_entries(groups_.label[group], rows, slots, count, votes);
    } else {
      kernels.project(table_, stride_, rows, count, direction(group), votes);
    }
    kernels.view(gates_.data(), {slots, votes, count}, shard.views[i].values);
    end += count;
  }
}

void Adversary::decide(const Batch& batch, int index) {
  const Range part = share(batch.size, index, examples_.shards);
  for (int64_t i = part.begin; i < part.end; ++i) {
    const int64_t text = batch.texts[i];
    const int32_t group = groups_.of_text[text];
    if (group == kNoGroup) continue;
    LossOutput& output = outputs_[i];
    const float scale = examples_.norms[text].scale;
    output.view = {};
    for (const Shard& shard : shards_) {
      for (int g = 0; g < kGates; ++g) output.view.values[g] += scale * shard.views[i].values[g];
    }
    SampledSoftmax& softmax = output.softmax;
    sampler_.draw(group, groups_.label[group], Random(options_.seed, (epoch_ << 40) + text), softmax);
    shards_[index].loss += softmax.forward(discriminator_.data(), kGates, output.view.values);
    ++shards_[index].seen;
    softmax.loss_gradient(discriminator_.data(), kGates, output.source_gradient.values);
    softmax.confusion_gradient(discriminator_.data(), kGates, output.confusion_gradient.values);
    for (float& value : output.source_gradient.values) value *= scale;
  }
  if (output_ && index == examples_.shards - 1) find_directions();
}

void Adversary::update(const Batch& batch, int index) {
  const GateKernels& kernels = gate_kernels();
  Shard& shard = shards_[index];
  for (int64_t i = 0; i < batch.size; ++i) {
    const int64_t text = batch.texts[i];
    const int32_t group = groups_.of_text[text];
    if (group == kNoGroup) continue;
    const LossOutput& output = outputs_[i];
    const int64_t start = shard.starts[i], count = shard.starts[i + 1] - start;
    const int32_t* slots = shard.slots.data() + start;
    float* steps = shard.steps.data();
    shard.scratch.resize(std::max(shard.scratch.size(), size_t(count * (kGates + 1))));
    kernels.learn(gates_.data(), gate_squares_.data(), {slots, shard.votes.data() + start, count},
                  output.source_gradient.values, output.confusion_gradient.values, options_.gate_rate, steps,
                  shard.scratch.data());
    const float rate = -batch.rate * options_.strength * targets_.weight(text) * examples_.norms[text].scale;
    for (int64_t f = 0; f < count; ++f) steps[f] *= rate * pushes_[slots[f]];
    const int32_t* rows = shard.rows.data() + start;
    if (sparse_) {
      for (int64_t f = 0; f < count; ++f) table_[rows[f]] += steps[f];
    } else {
      row_kernels().f32.add(table_, stride_, rows, count, steps, direction(group));
    }
    train_discriminator(output, index);
  }
}

// Row-wise AdaGrad on the shard's own groups.
void Adversary::train_discriminator(const LossOutput& output, int shard) {
  float mean_square = 0;
  for (const float value : output.view.values) mean_square += value * value / kGates;
  const Range own = share(groups_.size(), shard, examples_.shards);
  int32_t groups[kCandidates];
  float steps[kCandidates];
  int count = 0;
  for (int place = 0; place < kCandidates; ++place) {
    groups[count] = output.softmax.groups[place];
    steps[count] = output.softmax.error(place);
    count += uint64_t(groups[count] - own.begin) < uint64_t(own.size());
  }
  for (int i = 0; i < count; ++i) {
    steps[i] *= -options_.discriminator_rate /
                std::sqrt(discriminator_squares_[groups[i]] += steps[i] * steps[i] * mean_square);
  }
  row_kernels().f32.add(discriminator_.data(), kGates, groups, count, steps, output.view.values);
}

double Adversary::loss() const {
  double total = 0;
  int64_t seen = 0;
  for (const Shard& shard : shards_) {
    total += shard.loss;
    seen += shard.seen;
  }
  return seen ? total / double(seen) : std::log(kCandidates);
}

}  // namespace pyaan
