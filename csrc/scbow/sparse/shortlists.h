// What a sparse table says of some training texts that it has not learned.
#pragma once

#include <cstdint>
#include <vector>

#include "scbow/examples.h"
#include "scbow/scores.h"

namespace pyaan {

// Bin b > 0 starts at 2^(kLowestOctave + (b - 1) / kBinsPerOctave). The outer two have no end.
constexpr int kLowestOctave = -8, kBinsPerOctave = 4, kBins = 44;

struct Shortlists {
  std::vector<int32_t> labels;  // [texts, k], best first
  std::vector<float> logits;    // [texts, k]
  // With slopes, [texts, slopes]: the best label's share of the softmax at each.
  // Without, [texts, 2, kBins]: how many labels have their logit in each bin, and how many true ones.
  std::vector<float> summary;
};

// The rows that would be gone without the text are left out, as they are for a new one.
Shortlists shortlists(const Examples& examples, const Targets& targets, const SparseTable& table,
                      const float* bias, const std::vector<int64_t>& texts, int64_t k,
                      const std::vector<float>& slopes);

}  // namespace pyaan
