// Minimises scbow/trainer.h's objective over a sparse table, by mini-batch SGD on several threads that never
// write the same memory.
//
// For a batch, the threads share out the texts and find each one's few labels with an error worth a step.
// Then each thread takes all those steps on its own shard of the rows.
#pragma once

#include <cstdint>
#include <vector>

#include "scbow/examples.h"
#include "scbow/penalty.h"
#include "scbow/scores.h"

namespace pyaan {

struct SparseOptions {
  bool softmax;        // or else a squared hinge for each label
  float margin;        // Taken off the true labels' logits.
  float skip_below;    // Errors too small to be worth a step; above 0.
  float highest_rate;  // For one text, with its weight.
  uint64_t seed;
  int threads = 0;  // The model does not depend on them. 0 is one for each shard.
};

class SparseTrainer {
 public:
  SparseTrainer(const Examples& examples, const Targets& targets, const SparseTable& table, const float* bias,
                const SparseOptions& options);

  // As Trainer::run_epoch.
  double run_epoch(const Epoch& epoch, Penalty* penalty = nullptr);

 private:
  struct alignas(64) Verdict {
    std::vector<Scored> steps;
    double loss = 0;
  };
  struct alignas(64) Worker {
    Scores scores;
    std::vector<float> step_of_label;
    std::vector<int32_t> moved;
  };

  double run_window(const Window& window, Penalty* penalty);
  void find_steps(const Window& window, const Batch& batch, int shard);
  void find_steps(int64_t text, float rate, Worker& worker, Verdict& verdict);
  void update(const Batch& batch, int shard);

  const Examples& examples_;
  const Targets targets_;
  const SparseTable table_;
  const BaseScores bias_;
  const SparseOptions options_;
  std::vector<Worker> workers_;
  std::vector<Verdict> verdicts_;
  int64_t epoch_ = 0;
};

}  // namespace pyaan
