// The recipe of Bouvier et al., with Adam for everything. The embeddings and the softmax layer minimise
// L_SCb + lambda * |L - L_rand|. The gates and the discriminator, which names a text's source from the gated
// embeddings, minimise L.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "base/buffer.h"
#include "cpu/bigram_bag.h"
#include "cpu/sparse_adam.h"
#include "scbow/adversary/sampled_softmax.h"
#include "scbow/epoch.h"

namespace pyaan {

struct PosterOptions {
  bool softmax;  // or one against all
  float alpha;   // Adam's rate for the embeddings and the output layer
  float beta;    // and for the gates and the adversary
  float gate_start, view_scale;
  int64_t batch;
  uint64_t seed;
};

// Threads share out a batch by text to go forwards, and then each updates its own shard of the rows.
class PosterTrainer {
 public:
  struct Losses {
    double label, adversary;
  };

  PosterTrainer(const Examples& examples, const Targets& targets, SourceGroups groups,
                const Parameters& parameters, const PosterOptions& options);

  // One shuffled pass. Without `adversarial` only the classifier trains.
  Losses run_epoch(bool adversarial, float lambda, const std::function<void(int64_t)>& report);

 private:
  // A matrix's Adam state, of which a step touches only the rows that have a gradient.
  struct Moments {
    Moments(int64_t rows, int64_t width) : width(width), mean(rows * width), variance(rows * width) {}
    void update(const AdamStep& step, const float* gradient, float* matrix, int64_t row) const;

    int64_t width;
    Buffer<float> mean, variance;
  };
  struct alignas(64) Worker {
    std::vector<int32_t> rows, ends, members;  // The batch's distinct rows, and the texts that have each.
    std::vector<float> vector_gradient, gate_gradient, gated_gradient;
  };

  BagTable<float> bag(bool gated) const;
  double run_window(const Window& window, bool adversarial, float lambda);
  void classify(int64_t place, int64_t text, bool adversarial);
  void group_by_row(const Batch& batch, int shard);
  void update_rows(const Batch& batch, int shard, bool adversarial, float pull, const AdamStep& slow,
                   const AdamStep& fast);
  void update_output(const Batch& batch, int shard, const AdamStep& step);
  void update_discriminator(const Batch& batch, const AdamStep& step);

  const Examples& examples_;
  const Targets targets_;
  const SourceGroups groups_;
  const NegativeSampler sampler_;
  const Parameters parameters_;
  const PosterOptions options_;
  const int64_t stride_;
  Buffer<float> gates_, discriminator_, discriminator_gradient_;
  Moments table_moments_, gate_moments_, output_moments_, discriminator_moments_;
  Buffer<int32_t> group_of_row_;  // All 0 between batches.
  std::vector<Worker> workers_;
  int64_t epoch_ = 0, steps_ = 0, adversary_steps_ = 0;
  double source_loss_ = 0;  // in this epoch, over so many
  int64_t source_count_ = 0;

  // Per text of the batch.
  std::vector<float> hidden_, views_, errors_, hidden_gradients_, view_gradients_, scales_;
  std::vector<float> label_losses_, source_losses_;
  std::vector<SampledSoftmax> softmaxes_;
};

}  // namespace pyaan
