// Ranks the labels of a batch of texts, whatever model scores them. The earlier label wins a tie.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "scbow/answer.h"

namespace pyaan {

struct Ranker {
  using Consumer = std::function<void(int64_t text, Answer& answer)>;

  // Over ready probabilities [texts, classes], which must outlive it.
  static Ranker of_matrix(const float* probabilities, int64_t texts, int64_t classes);

  // Fills [texts, k] with the best labels, best first.
  void top(int64_t k, int32_t* labels, float* probabilities) const;
  // Each text's `least` best labels, and up to `most` if they reach the threshold.
  std::vector<std::vector<Scored>> top_k_above(int64_t least, int64_t most, float threshold) const;
  // For each of a text's `labels`, how many rank before it and its probability; and for each text, how many
  // reach the threshold.
  void ranks(const int64_t* offsets, const int32_t* labels, float threshold, int32_t* before,
             float* probabilities, int32_t* reaching) const;

  int64_t texts, classes;
  std::optional<Calibration> calibration;
  // Gives each text's answer to the consumer, on any thread. `wanted` is the most labels that it will ask
  // for.
  std::function<void(int64_t wanted, const Consumer&)> for_each_text;
};

}  // namespace pyaan
