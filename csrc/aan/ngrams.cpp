#include "aan/ngrams.h"

#include <limits>
#include <stdexcept>

#include "base/parallel.h"

namespace pyaan {
namespace {

constexpr int64_t kBlockDocuments = 128;
// Added to a document's squared length, so that one with nothing relevant stays near zero.
constexpr double kLeastSquaredLength = 10;

// This file is compiled for the oldest CPUs, where the builtin would be a call.
int32_t count_bits(uint32_t x) {
  x -= x >> 1 & 0x55555555;
  x = (x & 0x33333333) + (x >> 2 & 0x33333333);
  return int32_t(((x + (x >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24);
}

}  // namespace

Buffer<int32_t> count_ngrams(const DocumentCorpus& corpus, const DocumentAspects& selection,
                             bool mark_keywords) {
  const AanLexicon& lexicon = corpus.lexicon();
  corpus.check(selection, lexicon);
  Buffer<int32_t> counts(int64_t(lexicon.vocabulary.size()) + kAanBigramBuckets);
  const auto count = [&](int64_t feature) {
    counts[feature] += counts[feature] < std::numeric_limits<int32_t>::max();
  };
  AspectMentions mentions;
  for (int64_t i = 0; i < selection.count; ++i) {
    const Document document = corpus[selection.documents[i]];
    mentions.find(lexicon.keywords, document, selection.aspects[i]);
    for (int64_t s = 0; s < document.sentences; ++s) {
      for_each_ngram(document, s, mentions, mark_keywords, lexicon.vocabulary.size(), count);
    }
    poll_interrupt();
  }
  return counts;
}

Ngrams::Ngrams(std::shared_ptr<const AanLexicon> lexicon, const int32_t* features, const float* idf,
               int64_t count, std::array<float, kMentionKinds> relevance, bool mark_keywords)
    : lexicon_(std::move(lexicon)),
      idf_(idf, idf + count),
      relevance_(relevance),
      mark_keywords_(mark_keywords) {
  const int64_t all = int64_t(lexicon_->vocabulary.size()) + kAanBigramBuckets;
  runs_.resize(all / 32 + 1);
  for (int64_t column = 0; column < count; ++column) {
    const int32_t feature = features[column];
    if (feature <= (column ? features[column - 1] : -1) || feature >= all) {
      throw std::invalid_argument("n-gram " + std::to_string(feature) + " is out of order or of range");
    }
    Run& run = runs_[feature / 32];
    if (!run.kept) run.first_column = int32_t(column);
    run.kept |= 1u << feature % 32;
  }
}

int64_t Ngrams::entries(const Document& document, const AspectMentions& mentions, int32_t* columns,
                        float* values) const {
  int64_t count = 0;
  for (int64_t s = 0; s < document.sentences; ++s) {
    const float relevance = relevance_[mentions.mention(s)];
    for_each_ngram(document, s, mentions, mark_keywords_, lexicon_->vocabulary.size(), [&](int64_t feature) {
      __builtin_prefetch(&runs_[feature / 32]);
      columns[count] = int32_t(feature);
      values[count++] = relevance;
    });
  }
  int64_t kept = 0;
  for (int64_t i = 0; i < count; ++i) {  // No branch waits for a look-up.
    const Run run = runs_[uint32_t(columns[i]) / 32];
    const uint32_t bit = 1u << uint32_t(columns[i]) % 32;
    columns[kept] = run.first_column + count_bits(run.kept & (bit - 1));
    values[kept] = values[i];
    kept += (run.kept & bit) != 0;
  }
  double squared_length = kLeastSquaredLength;
  for (int64_t i = 0; i < kept; ++i) {
    values[i] *= idf_[columns[i]];
    squared_length += values[i] * values[i];
  }
  const auto scale = float(1 / std::sqrt(squared_length));
  for (int64_t i = 0; i < kept; ++i) values[i] *= scale;
  return kept;
}

NgramMatrix Ngrams::matrix(const DocumentCorpus& corpus, const DocumentAspects& selection,
                           int threads) const {
  corpus.check(selection, *lexicon_);
  std::vector<int64_t> offsets{0};
  for (int64_t i = 0; i < selection.count; ++i) {
    const Document document = corpus[selection.documents[i]];
    offsets.push_back(offsets.back() + 2 * (document.end() - document.begin()));
  }
  Buffer<int32_t> columns(offsets.back());
  Buffer<float> values(offsets.back());
  parallel_ranges(selection.count, kBlockDocuments, threads, [&](Range range, int) {
    AspectMentions mentions;
    for (int64_t i = range.begin; i < range.end; ++i) {
      const Document document = corpus[selection.documents[i]];
      mentions.find(lexicon_->keywords, document, selection.aspects[i]);
      const int64_t used =
          entries(document, mentions, columns.data() + offsets[i], values.data() + offsets[i]);
      for (int64_t at = offsets[i] + used; at < offsets[i + 1]; ++at) columns[at] = 0, values[at] = 0;
    }
  });
  return {std::move(offsets), std::move(columns), std::move(values)};
}

}  // namespace pyaan
