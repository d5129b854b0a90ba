// The documents of an AAN training step, in the ragged form that the ops take.
#pragma once

#include <cstdint>
#include <vector>

#include "aan/documents.h"

namespace pyaan {

// T tokens, U distinct ones, S sentences, B documents, A aspects.
struct AanBatch {
  std::vector<int64_t> rows;              // [U] of the embedding table: 0 if unknown, else word + 1
  std::vector<float> marked;              // [U] as AspectMentions::marked gives it
  std::vector<int64_t> tokens;            // [T] places in `rows`
  std::vector<int64_t> sentence_offsets;  // [S + 1]
  std::vector<int64_t> document_offsets;  // [B + 1]
  std::vector<int64_t> aspects;           // [S] of the sentence's document
  std::vector<int64_t> mentions;          // [S] a Mention
  std::vector<float> hits;                // [S, A] 1 where the sentence has a keyword of the aspect
};

struct BatchSettings {
  bool mark_keywords;
  // By document, the share of tokens that become unknown. They keep their marks and hits.
  const float* word_dropout;
  uint64_t seed;
};

AanBatch assemble_batch(const DocumentCorpus& corpus, const DocumentAspects& selection,
                        const BatchSettings& settings);

}  // namespace pyaan
