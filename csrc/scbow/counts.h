// How often each key occurs in a corpus.
#pragma once

#include <cstdint>

#include "base/buffer.h"
#include "scbow/corpus.h"

namespace pyaan {

// With idf weights, the number of texts that have each key; otherwise, its occurrences. Counts stop growing
// at about 2^30. Each text counts `times`, or once if that is null. `listed` is as for KeyMaker, and with it
// come those words' counts. A folded n-gram is counted once for each of its words in a text.
Buffer<int32_t> count_keys(const Corpus& corpus, const FeatureSpec& spec, const uint8_t* listed,
                           const int32_t* texts_of_word, const int32_t* times, int threads);

}  // namespace pyaan
