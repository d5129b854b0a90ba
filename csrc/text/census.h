// Counts over ragged word ids, in which text t is ids[offsets[t], offsets[t + 1]).
#pragma once

#include <cstdint>
#include <vector>

namespace pyaan {

struct RaggedTexts {
  const int32_t* ids;
  const int64_t* offsets;
  int64_t count;
};

// A hash of each text's words, which its copies share.
std::vector<uint64_t> fingerprints(const RaggedTexts& texts, int threads);
// For each of the words, how many of the texts have it: those that `among` marks, or all if that is null.
std::vector<int32_t> texts_of_words(const RaggedTexts& texts, const bool* among, int32_t words, int threads);
// For each text, the share of its words that are marked.
std::vector<float> shares_of_words(const RaggedTexts& texts, const bool* marks, int threads);

}  // namespace pyaan
