// The default source adversary, as a penalty on SCBow's trainer.
//
// A feature's vote is how much its row speaks for the text's own label. The adversary sees the sum of the
// votes, each through the feature's kGates gates, and picks the text's group from a set of candidates. It and
// the gates learn to pick well; the table learns to leave it with an even guess. It sees nothing of a feature
// that the classifier does not use, so dropping the features that give a source away is what defeats it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/buffer.h"
#include "cpu/gates.h"
#include "cpu/sparse_rows.h"
#include "scbow/adversary/sampled_softmax.h"
#include "scbow/examples.h"
#include "scbow/penalty.h"

namespace pyaan {

struct AdversaryOptions {
  float strength;    // of the penalty
  float gate_start;  // every gate's first logit
  float gate_rate;
  float discriminator_start;  // the bound of the adversary's first weights
  float discriminator_rate;
  uint64_t seed;
};

class Adversary final : public Penalty {
 public:
  // `penalty_weight` scales the penalty for each row of the table. A row with none gets no gates. In a sparse
  // table a row's vote is its weight for the label, if it has one. A group's label may be `classes`, for
  // texts that have none.
  Adversary(const Examples& examples, const Targets& targets, SourceGroups groups,
            const float* penalty_weight, const Parameters& parameters, const AdversaryOptions& options);

  void prepare(int64_t largest_batch, const float* output, int64_t output_stride) override;
  void read(const Batch& batch, int shard) override;
  void decide(const Batch& batch, int shard) override;
  void update(const Batch& batch, int shard) override;

  // The mean loss of the guesses in the last epoch.
  double loss() const;

 private:
  struct alignas(64) View {
    float values[kGates];
  };
  struct alignas(64) LossOutput {
    View view, source_gradient, confusion_gradient;
    SampledSoftmax softmax;
  };
  // What one thread found of the batch in its own rows.
  struct alignas(64) Shard {
    std::vector<int32_t> rows, slots;  // For a sparse table, `rows` are its entries.
    std::vector<float> votes, steps, scratch;
    std::vector<int64_t> starts;
    std::vector<View> views;
    double loss = 0;
    int64_t seen = 0;
  };

  const float* direction(int32_t group) const { return &directions_[groups_.label[group] * stride_]; }
  void find_directions();
  int64_t read_entries(int32_t label, int32_t* rows, int32_t* slots, int64_t count, float* votes) const;
  void train_discriminator(const LossOutput& output, int shard);

  const Examples& examples_;
  const Targets targets_;
  const SourceGroups groups_;
  const NegativeSampler sampler_;
  const AdversaryOptions options_;
  float* const table_;
  const int64_t width_, stride_;
  const std::optional<SparseTable> sparse_;
  const float* output_ = nullptr;
  int64_t output_stride_ = 0, epoch_ = 0;

  Buffer<int32_t> slot_of_row_;  // -1 without gates
  std::vector<float> pushes_;    // per slot: penalty weight * idf_squared
  Buffer<float> gates_, gate_squares_;
  Buffer<float> discriminator_, discriminator_squares_;  // [groups, kGates], [groups]
  Buffer<float> directions_;  // [classes + 1, stride]: a row's vote is its product with this
  std::vector<float> label_shares_, output_mean_;
  std::vector<LossOutput> outputs_;
  std::vector<Shard> shards_;
};

}  // namespace pyaan
