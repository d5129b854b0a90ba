// How often each key occurs in a corpus.
#pragma once

#include <cstdint>

#include "base/buffer.h"
#include "scbow/corpus.h"

namespace pyaan {

// With idf weights, the number of texts that have each key; otherwise, its occurrences. Counts stop growing
// at about 2^30.
Buffer<int32_t> count_keys(const Corpus& corpus, const FeatureSpec& spec, int threads);

}  // namespace pyaan
