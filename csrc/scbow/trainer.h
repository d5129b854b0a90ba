// For a model with an output matrix: minimises the sum over the texts of weight * loss(bias + output * scale
// * (the sum of the text's rows), labels), by mini-batch SGD. There is no penalty on the weights: the few
// epochs bound them.
//
// It runs on several threads that never write the same memory.
//
// Each thread owns one shard of the table's rows. For a batch, all threads sum their own rows of every text;
// the texts are then shared out to go through the output layer; and last each thread updates its own rows
// and its own part of the output matrix. They synchronise only twice a batch, so a run repeats bit for
// bit and no cache line of the table ever moves between cores.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "cpu/losses.h"
#include "scbow/examples.h"
#include "scbow/penalty.h"

namespace pyaan {

// Under a plain mean nothing damps the common words, so the summed steps of like texts overshoot once
// batch size * rate * likeness passes this.
constexpr double kStableStep = 0.3;

struct TrainerOptions {
  std::string loss = "softmax";  // A name in cpu/losses.cpp.
  float margin = 0;  // Taken off the true labels' logits, which keeps pushing texts that are already right.
  float skip_below = 0;              // A text whose error is smaller leaves the table alone.
  float output_rate = 1;             // The output matrix's learning rate, as a share of the table's.
  float highest_rate = HUGE_VALF;    // For one text, with its weight.
  float longest_output = HUGE_VALF;  // The length to which the output matrix's rows are cut back.
  bool draws_one_label = false;      // At each visit to a text, in place of all its labels.
  uint64_t seed = 0;
};

class Trainer {
 public:
  Trainer(const Examples& examples, const Targets& targets, const Parameters& parameters,
          const TrainerOptions& options);

  // Returns the mean loss, which is not finite if the run diverged.
  double run_epoch(const Epoch& epoch, Penalty* penalty = nullptr);

 private:
  // The part of a batch that goes through the output layer together.
  struct alignas(64) Tile {
    const int64_t* texts;
    int64_t first, size;    // Its place in the batch.
    Buffer<float> columns;  // The hidden vectors, [width, kTile].
    Buffer<float> errors;   // [classes, kTile]: the logits, until the loss has seen them.
    std::vector<TrueLabel> true_labels;
    LossTile output;
    double loss = 0;
  };

  double run_window(const Window& window, Penalty* penalty);
  void sum_rows(const Batch& batch, int shard);
  void find_steps(const Batch& batch, int tile);
  void find_logits(Tile& tile);
  void find_errors(Tile& tile, float rate);
  void pass_back(Tile& tile);
  void update_table(int shard);
  void update_output(int shard);

  const Examples& examples_;
  const Targets targets_;
  const Parameters parameters_;
  const TrainerOptions options_;
  const Loss loss_;
  const int64_t stride_, padded_width_;
  const double likeness_;

  Buffer<float> output_;          // A padded copy to work on, written back after each epoch.
  Buffer<float> partial_sums_;    // [shards, batch, padded width]
  Buffer<float> hidden_, steps_;  // [batch, padded width]
  std::vector<Tile> tiles_;
  int64_t epoch_ = 0;
};

}  // namespace pyaan
