// Chooses the labels for which each row of a sparse table has a weight.
#pragma once

#include <cstdint>
#include <vector>

#include "scbow/examples.h"

namespace pyaan {

// As in SparseTable.
struct Pattern {
  std::vector<uint32_t> starts;
  std::vector<int32_t> labels;
};

struct PatternOptions {
  int32_t most_ties;  // that a row keeps
  int32_t full_from;  // A row with this many gets all labels instead,
  int64_t most_full;  // unless over this many rows would.
};

// A row's tie to a label is the sum of weight * scale over the label's texts that have the row, divided by
// the root of their number, so that common labels do not take every place. A row keeps its strongest ties.
Pattern find_pattern(const Examples& examples, const Targets& targets, const PatternOptions& options);

}  // namespace pyaan
