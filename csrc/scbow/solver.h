// Minimises, by dual coordinate descent,
//
//   (the sum over the rows of |row - its start|^2 / variance) / 2 + cost * (the sum over the texts of weight
//   * loss)
//
// for the loss of scbow/hinge.h. A row's variance starts as its idf_squared, which makes this an SVM on
// tf-idf.
//
// It runs on several threads that never write the same memory. Each owns one shard of the table's rows. For a
// batch, the threads sum their own rows of every text, share out the texts to find their steps, and take all
// those steps on their own rows. So a run repeats bit for bit.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "scbow/examples.h"
#include "scbow/hinge.h"
#include "scbow/penalty.h"

namespace pyaan {

struct SolverOptions {
  bool competing;  // See scbow/hinge.h.
  float margin;
  uint64_t seed;
};

class Solver {
 public:
  // The parameters have no output matrix.
  Solver(const Examples& examples, const Targets& targets, const Parameters& parameters,
         std::vector<float> variances, const SolverOptions& options);

  // Passes over the texts that `among` marks with other than 0; over all that have a weight if it is null.
  // Any pass may have another cost. Only the penalty reads the epoch's rates.
  PassTotals run_epoch(float cost, const float* among, const Epoch& epoch, Penalty* penalty = nullptr);
  // See scbow/variances.h.
  void relearn_variances();
  int64_t texts() const { return examples_.size(); }

 private:
  struct alignas(64) Worker {
    Hinge hinge;
    Scores scores;
    std::vector<float> of_label;  // All 0 between calls.
    std::vector<float> logits;
    std::vector<int32_t> moved;
    PassTotals totals;
  };
  struct alignas(64) Step {
    std::vector<Scored> changes;
  };

  void run_window(const Window& window, float cost, Penalty* penalty);
  void prefetch(const Batch& batch, int shard) const;
  void sum_rows(const Batch& batch, int shard);
  void find_steps(const Batch& batch, float cost, int shard);
  void update(const Batch& batch, int shard);
  double likeness() const;
  int64_t stable_batch_size(float cost) const;
  Duals duals_of(int64_t text) const;
  SparseTable part_of_table(int shard) const;

  const Examples& examples_;
  const Targets targets_;
  const Parameters parameters_;
  const SolverOptions options_;
  const BaseScores bias_;
  const int64_t stride_, largest_batch_, rivals_per_label_;
  std::vector<float> variances_;
  Store<float> true_store_;
  Store<Scored> rival_store_;
  float* const of_true_;
  Scored* const of_rivals_;
  Buffer<float> partial_sums_;       // [shards, batch, stride]
  Buffer<float> partial_variances_;  // [shards, batch]
  std::vector<Worker> workers_;
  std::vector<Step> steps_;
  double likeness_;
  int64_t batch_size_ = 1, epoch_ = 0;
};

}  // namespace pyaan
