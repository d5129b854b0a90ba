// Minimises, by SGD, the sum over the texts of -log sigmoid(+-row . hidden) for a few rows of the output
// matrix. These are fastText's two cheap losses: the rows are the forks on the way to the text's label in a
// Huffman tree, or its label and some drawn at random.
//
// Threads share the table by shards, as in trainer.h. One of them takes a batch's texts through the output
// layer in turn, since nearly all of them move the same few rows there.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/random.h"
#include "scbow/epoch.h"
#include "scbow/fasttext_output.h"

namespace pyaan {

class FastTextTrainer {
 public:
  // With no `negatives` the loss is the tree's. A text with several labels gets one of them at each visit.
  FastTextTrainer(const Examples& examples, const Targets& targets, const Parameters& parameters,
                  const std::vector<int64_t>& label_counts, std::optional<int> negatives, uint64_t seed);

  // As Trainer::run_epoch().
  double run_epoch(const Epoch& epoch);

 private:
  double run_window(const Window& window);
  void choose_rows(const int32_t* labels, int64_t count);
  void find_step(int64_t text, int64_t place, float rate);

  const Examples& examples_;
  const Targets targets_;
  const Parameters parameters_;
  const std::optional<int> negatives_;
  const uint64_t seed_;
  const int64_t stride_;
  const double likeness_;
  const LabelTree tree_;
  std::vector<int32_t> urn_;  // Labels to draw from, each as often as the root of its count asks.

  Buffer<float> output_;  // A padded copy to work on, written back after each epoch.
  Buffer<float> sums_;    // [shards, batch, stride]
  Buffer<float> steps_;   // [batch, stride]
  // One text's rows of the output matrix, what their sigmoids should be, and how far each moves.
  std::vector<int32_t> rows_;
  std::vector<float> truths_, errors_;
  Random random_;
  double loss_ = 0;
  int64_t epoch_ = 0;
};

}  // namespace pyaan
