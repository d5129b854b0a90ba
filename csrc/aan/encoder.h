// A trained AAN from raw text, or from the training corpus, up to its label head. A document's result depends
// neither on the others nor on the number of threads.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "aan/documents.h"
#include "aan/ngrams.h"

namespace pyaan {

// A sentence's weight in the pooling is base + gain * the scorer's output, by its Mention.
struct SentencePooling {
  std::array<float, kMentionKinds> base, gain;
  bool sigmoid;  // The scorer's last step; otherwise a ReLU.
  float eps;
};

// The caller keeps the arrays alive. W is `width`, H `hidden`, A the aspects and L `labels`.
struct AanWeights {
  int64_t hidden, width, labels;
  // [rows, 3, W]: the unknown word, the vocabulary, with `mark_keywords` each of the keywords' words
  // affirmed and negated, then zeros.
  const float* taps;
  bool mark_keywords;
  const float *scorer_weight, *scorer_bias;  // [H, W], [W]
  const float *aspect_weight, *aspect_bias;  // [A, W], [A]
  const float* ngram_weight;                 // [n-grams, L]
};

// Zeroed arrays with a row per document.
struct EncodedDocuments {
  float* pooled;              // [n, W]
  float* ngram_logits;        // [n, L]
  float* mention;             // [n] how surely any sentence is about the aspect, from 0 to 1
  uint8_t* assertion_status;  // [n]
};

struct SentenceRelevance {
  ByteSpan span;
  float weight;  // In the pooling.
  float score;   // The scorer's output before its last step; 0 where it is not consulted.
};

class AanEncoder {
 public:
  // `ngrams` may be null.
  AanEncoder(std::shared_ptr<const AanLexicon> lexicon, std::shared_ptr<const Ngrams> ngrams,
             const AanWeights& weights, const SentencePooling& pooling);

  const AanWeights& weights() const { return weights_; }
  void encode(const Texts& texts, int32_t aspect, const EncodedDocuments& out, int threads) const;
  void encode(const DocumentCorpus& corpus, const DocumentAspects& selection, const EncodedDocuments& out,
              int threads) const;
  std::vector<SentenceRelevance> sentences(std::string_view text, int32_t aspect) const;

 private:
  class Worker;

  std::shared_ptr<const AanLexicon> lexicon_;
  std::shared_ptr<const Ngrams> ngrams_;
  AanWeights weights_;
  SentencePooling pooling_;
};

}  // namespace pyaan
