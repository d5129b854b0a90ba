// The features of the AAN's linear term: words and hashed bigrams, weighted by idf and by what the keywords
// say about their sentence, with about unit length per document. They are part of the model format.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "aan/documents.h"
#include "base/buffer.h"
#include "cpu/row_lookup.h"

namespace pyaan {

// Feature ids are the vocabulary's words, then these buckets.
constexpr uint32_t kAanBigramBuckets = 4194301;

// How often each feature occurs in the selection, up to the largest int32.
Buffer<int32_t> count_ngrams(const DocumentCorpus& corpus, const DocumentAspects& selection,
                             bool mark_keywords);

// A matrix in compressed rows, one per selected document. Columns can repeat within a row, and values can be
// 0.
struct NgramMatrix {
  std::vector<int64_t> offsets;
  Buffer<int32_t> columns;
  Buffer<float> values;
};

// The features that a model keeps, in increasing order, as columns from 0.
class Ngrams {
 public:
  Ngrams(std::shared_ptr<const AanLexicon> lexicon, const int32_t* features, const float* idf, int64_t count,
         std::array<float, kMentionKinds> relevance, bool mark_keywords);

  const AanLexicon& lexicon() const { return *lexicon_; }
  int64_t size() const { return int64_t(idf_.size()); }

  // Writes a document's entries, at most two per word, and returns their number.
  int64_t entries(const Document& document, const AspectMentions& mentions, int32_t* columns,
                  float* values) const;
  NgramMatrix matrix(const DocumentCorpus& corpus, const DocumentAspects& selection, int threads) const;

 private:
  std::shared_ptr<const AanLexicon> lexicon_;
  std::vector<KeyGroup> groups_;  // A column per feature would take 16 times the memory, and miss the cache.
  std::vector<int32_t> columns_;  // 0, 1, 2...: the look-up's rows in key order.
  std::vector<float> idf_;
  std::array<float, kMentionKinds> relevance_;
  bool mark_keywords_;
};

}  // namespace pyaan
