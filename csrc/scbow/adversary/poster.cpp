#include "scbow/adversary/poster.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "cpu/losses.h"
#include "cpu/rows.h"

namespace pyaan {
namespace {

constexpr double kBeta1 = 0.9, kBeta2 = 0.999, kEpsilon = 1e-8;
constexpr float kLeastProbability = 1e-30f;
constexpr float kLeastLambda = 1e-12f;  // update_rows divides by it.

}  // namespace

void PosterTrainer::Moments::update(const AdamStep& step, const float* gradient, float* matrix,
                                    int64_t row) const {
  const int64_t at = row * width;
  adam_kernels().f32.update_row(step, gradient, width, matrix + at, &mean[at], &variance[at]);
}

PosterTrainer::PosterTrainer(const Examples& examples, const Targets& targets, SourceGroups groups,
                             const Parameters& parameters, const PosterOptions& options)
    : examples_(examples),
      targets_(targets),
      groups_(std::move(groups)),
      sampler_(groups_, targets.classes),
      parameters_(parameters),
      options_(options),
      stride_(row_stride(parameters.width)),
      gates_(groups_.size() ? examples.table_rows() * stride_ : 0),
      discriminator_(groups_.size() * stride_),
      discriminator_gradient_(discriminator_.size()),
      table_moments_(examples.table_rows(), stride_),
      gate_moments_(gates_.size() / stride_, stride_),
      output_moments_(targets.classes, parameters.width),
      discriminator_moments_(groups_.size(), stride_),
      group_of_row_(examples.table_rows()),
      workers_(examples.shards),
      hidden_(options.batch * stride_),
      views_(hidden_.size()),
      errors_(options.batch * padded(targets.classes)),
      hidden_gradients_(hidden_.size()),
      view_gradients_(hidden_.size()),
      scales_(options.batch),
      label_losses_(options.batch),
      source_losses_(options.batch),
      softmaxes_(options.batch) {
  std::fill_n(gates_.data(), gates_.size(), options.gate_start);
  for (Worker& worker : workers_) {
    worker.vector_gradient.resize(stride_);
    worker.gate_gradient.resize(stride_);
    worker.gated_gradient.resize(hidden_.size());
  }
}

BagTable<float> PosterTrainer::bag(bool gated) const {
  return {parameters_.table, gated ? gates_.data() : nullptr, nullptr, stride_, gated ? stride_ : 0};
}

PosterTrainer::Losses PosterTrainer::run_epoch(bool adversarial, float lambda,
                                               const std::function<void(int64_t)>& report) {
  adversarial &= groups_.size() > 0;
  lambda = std::max(lambda, kLeastLambda);
  source_loss_ = 0, source_count_ = 0;
  const double loss = run_windows(
      examples_, nullptr, Random(options_.seed, ++epoch_), {options_.alpha, options_.alpha, report},
      [&](const Window& window) { return run_window(window, adversarial, lambda); });
  return {loss, source_count_ ? source_loss_ / double(source_count_) : std::log(kCandidates)};
}

double PosterTrainer::run_window(const Window& window, bool adversarial, float lambda) {
  const int64_t batches = window.batches(options_.batch);
  double label_loss = 0;
  run_phases(2 * batches, examples_.shards, [&](int64_t phase, int shard) {
    const Batch batch = window.batch(phase / 2, options_.batch);
    if (phase % 2 == 0) {
      const Range part = share(batch.size, shard, examples_.shards);
      for (int64_t i = part.begin; i < part.end; ++i) classify(i, batch.texts[i], adversarial);
      return;
    }

    double source_loss = 0;
    int64_t count = 0;
    for (int64_t i = 0; i < batch.size; ++i) {
      if (shard == 0) label_loss += label_losses_[i];
      if (!adversarial || groups_.of_text[batch.texts[i]] == kNoGroup) continue;
      source_loss += source_losses_[i];
      ++count;
    }
    // The slope of |L - L_rand|: the embeddings raise the adversary's loss up to chance, and no further.
    const float pull = source_loss < double(count) * std::log(kCandidates) ? -lambda : lambda;
    const int64_t step = phase / 2 + 1;
    const AdamStep slow = adam_step(options_.alpha, steps_ + step, kBeta1, kBeta2, kEpsilon);
    const AdamStep fast = adam_step(options_.beta, adversary_steps_ + step, kBeta1, kBeta2, kEpsilon);
    update_rows(batch, shard, adversarial, pull, slow, fast);
    update_output(batch, shard, slow);
    if (shard == 0 && adversarial) {
      update_discriminator(batch, fast);
      source_loss_ += source_loss;
      source_count_ += count;
    }
  });
  steps_ += batches;
  adversary_steps_ += adversarial * batches;
  return label_loss;
}

// Runs one text forwards, and back as far as its two pooled vectors.
void PosterTrainer::classify(int64_t place, int64_t text, bool adversarial) {
  const int64_t classes = targets_.classes, width = parameters_.width;
  const int32_t group = adversarial ? groups_.of_text[text] : kNoGroup;
  const Range own = examples_.of(text);
  float *hidden = &hidden_[place * stride_], *view = &views_[place * stride_];
  float* errors = &errors_[place * padded(classes)];
  bag_kernels().f32.forward(bag(group != kNoGroup), examples_.rows.data() + own.begin, own.size(),
                            Normalize::kSum, hidden, view);
  const float scale = examples_.norms[text].scale, weight = targets_.weight(text);
  for (int64_t d = 0; d < width; ++d) hidden[d] *= scale;
  scales_[place] = scale;

  for (int64_t c = 0; c < classes; ++c) {
    errors[c] = std::inner_product(hidden, hidden + width, parameters_.output + c * width, 0.f);
  }
  loss_kernels().probabilities(options_.softmax, errors, classes, 1, 0);
  const int64_t first = targets_.offsets[text], last = targets_.offsets[text + 1];
  const float target = options_.softmax ? 1.f / float(last - first) : 1.f;
  const auto neg_log = [](float p) { return -std::log(std::max(p, kLeastProbability)); };
  float loss = 0;
  for (int64_t c = 0; !options_.softmax && c < classes; ++c) loss += neg_log(1 - errors[c]);
  for (int64_t at = first; at < last; ++at) {
    float& error = errors[targets_.labels[at]];
    loss += target * neg_log(error) - (options_.softmax ? 0 : neg_log(1 - error));
    error -= target;
  }
  label_losses_[place] = loss;
  float* gradient = &hidden_gradients_[place * stride_];
  std::fill_n(gradient, stride_, 0.f);
  for (int64_t c = 0; c < classes; ++c) {
    errors[c] *= weight;
    for (int64_t d = 0; d < width; ++d) gradient[d] += errors[c] * parameters_.output[c * width + d];
  }

  gradient = &view_gradients_[place * stride_];
  std::fill_n(gradient, stride_, 0.f);
  if (group == kNoGroup) return;
  for (int64_t d = 0; d < width; ++d) view[d] *= scale * options_.view_scale;
  SampledSoftmax& softmax = softmaxes_[place];
  sampler_.draw(group, groups_.label[group], Random(options_.seed, (epoch_ << 40) + text), softmax);
  source_losses_[place] = softmax.forward(discriminator_.data(), stride_, view);
  softmax.loss_gradient(discriminator_.data(), stride_, gradient);
  for (int64_t d = 0; d < width; ++d) gradient[d] *= weight * options_.view_scale;
}

// A counting sort, which leaves each row's texts in the batch's order. A counter per row of the table, kept
// between batches, makes it much faster here than base/row_groups.h.
void PosterTrainer::group_by_row(const Batch& batch, int shard) {
  Worker& worker = workers_[shard];
  const auto each_row = [&](const auto& visit) {
    for (int32_t i = 0; i < batch.size; ++i) {
      const Range own = examples_.of(batch.texts[i], shard);
      for (int64_t at = own.begin; at < own.end; ++at) visit(examples_.rows[at], i);
    }
  };
  worker.rows.clear();
  worker.ends.clear();
  each_row([&](int32_t row, int32_t) {
    if (group_of_row_[row]++ == 0) worker.rows.push_back(row);
  });
  int32_t total = 0;
  for (const int32_t row : worker.rows)
    worker.ends.push_back(total += std::exchange(group_of_row_[row], total));
  worker.members.resize(total);
  each_row([&](int32_t row, int32_t i) { worker.members[group_of_row_[row]++] = i; });
  for (const int32_t row : worker.rows) group_of_row_[row] = 0;
}

void PosterTrainer::update_rows(const Batch& batch, int shard, bool adversarial, float pull,
                                const AdamStep& slow, const AdamStep& fast) {
  group_by_row(batch, shard);
  Worker& worker = workers_[shard];
  // One backward pass serves both sides: the gates' gradient comes out times `pull`, and is divided by it
  // again.
  for (size_t i = 0; adversarial && i < view_gradients_.size(); ++i)
    worker.gated_gradient[i] = pull * view_gradients_[i];
  const BagTable<float> table = bag(adversarial);
  const BagGradient<float> gradient{hidden_gradients_.data(), worker.gated_gradient.data(), scales_.data()};
  const auto backward = bag_kernels().f32.backward;
  for (size_t group = 0; group < worker.rows.size(); ++group) {
    const int32_t row = worker.rows[group], begin = group ? worker.ends[group - 1] : 0;
    if (group + 4 < worker.rows.size()) {
      const int64_t ahead = worker.rows[group + 4] * stride_;
      for (const Moments* moments : {&table_moments_, adversarial ? &gate_moments_ : &table_moments_}) {
        __builtin_prefetch(&moments->mean[ahead]);
        __builtin_prefetch(&moments->variance[ahead]);
      }
    }
    backward(table, gradient, row, &worker.members[begin], worker.ends[group] - begin,
             worker.vector_gradient.data(), worker.gate_gradient.data());
    table_moments_.update(slow, worker.vector_gradient.data(), parameters_.table, row);
    if (!adversarial) continue;
    const float undo = 1 / pull;
    for (float& value : worker.gate_gradient) value *= undo;
    gate_moments_.update(fast, worker.gate_gradient.data(), gates_.data(), row);
  }
}

void PosterTrainer::update_output(const Batch& batch, int shard, const AdamStep& step) {
  std::vector<float>& gradient = workers_[shard].vector_gradient;
  const Range own = share(targets_.classes, shard, examples_.shards);
  for (int64_t c = own.begin; c < own.end; ++c) {
    std::fill(gradient.begin(), gradient.end(), 0.f);
    for (int64_t i = 0; i < batch.size; ++i) {
      const float error = errors_[i * padded(targets_.classes) + c];
      for (int64_t d = 0; d < stride_; ++d) gradient[d] += error * hidden_[i * stride_ + d];
    }
    output_moments_.update(step, gradient.data(), parameters_.output, c);
  }
}

void PosterTrainer::update_discriminator(const Batch& batch, const AdamStep& step) {
  const auto each_softmax = [&](const auto& visit) {
    for (int64_t i = 0; i < batch.size; ++i) {
      if (groups_.of_text[batch.texts[i]] != kNoGroup) visit(softmaxes_[i], i);
    }
  };
  each_softmax([&](const SampledSoftmax& softmax, int64_t i) {
    float errors[kCandidates];
    for (int place = 0; place < kCandidates; ++place) errors[place] = softmax.error(place);
    row_kernels().f32.add(discriminator_gradient_.data(), stride_, softmax.groups, kCandidates, errors,
                          &views_[i * stride_]);
  });
  // Adam passes over a zero gradient, so a group in several sets of candidates still takes one step.
  each_softmax([&](const SampledSoftmax& softmax, int64_t) {
    for (const int32_t group : softmax.groups) {
      discriminator_moments_.update(step, &discriminator_gradient_[group * stride_], discriminator_.data(),
                                    group);
      std::fill_n(&discriminator_gradient_[group * stride_], stride_, 0.f);
    }
  });
}

}  // namespace pyaan
