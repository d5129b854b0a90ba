// Chooses the labels for which each row of a sparse table has a weight.
#pragma once

#include <cstdint>

#include "scbow/examples.h"

namespace pyaan {

// As in SparseTable.
struct CsrIndex {
  Buffer<uint32_t> starts;
  Buffer<int32_t> labels;
};

struct CsrOptions {
  int32_t labels_per_feature;  // that a row keeps
  int32_t full_from;           // A row with this many gets all labels instead,
  int64_t most_full;           // if it is one of this many most frequent ones.
};

// A row's association with a label is the sum of the scales of the label's texts that have the row and a
// weight, divided by the root of their number, so that common labels do not take every place. A row keeps its
// strongest associations, and besides those every label that it marks beyond doubt, however many they are.
CsrIndex find_csr_index(const Examples& examples, const Targets& targets, const CsrOptions& options);

}  // namespace pyaan
