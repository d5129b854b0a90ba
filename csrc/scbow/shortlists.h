// What a model says of examples that it has not learned, in a form that does not grow with the labels.
#pragma once

#include <cstdint>
#include <vector>

#include "scbow/examples.h"

namespace pyaan {

// Each part is [texts, best + sampled]: a text's best labels in order, then an even sample of all labels.
struct Shortlists {
  std::vector<int32_t> labels;
  std::vector<float> logits;
  std::vector<float> counts;  // How many labels each stands for: 0 for a sampled one that is among the best.
  std::vector<float> scales;  // [texts]
};

// The rows that would be gone without a text are left out of it, as they are for a new one.
Shortlists shortlists(const Examples& examples, const Parameters& parameters, int64_t classes,
                      const std::vector<int64_t>& texts, int64_t best, int64_t sampled);

}  // namespace pyaan
