#include "aan/ngrams.h"

#include <cmath>
#include <limits>
#include <stdexcept>

#include "base/parallel.h"
#include "text/hashing.h"

namespace pyaan {
namespace {

constexpr int64_t kNgramBlockDocuments = 128;
// Added to a document's squared length, so that one with nothing relevant stays near zero.
constexpr double kLeastSquaredLength = 10;

// Calls visit(feature) for each known word and each bigram of a sentence. With `mark_keywords`, bigrams see
// one shared word in place of the aspect's own keywords, so that "no <keyword>" carries over between aspects.
// A word after a negation is a feature of its own: "not very good" says nothing for "good".
template <class Visit>
void for_each_ngram(const Document& document, int64_t sentence, const AspectMentions& mentions,
                    bool mark_keywords, const AanLexicon& lexicon, Visit visit) {
  constexpr uint32_t kStart = 0, kKeyword = 1, kFirstWord = 3, kNegatedKeyword = ~0u, kNegation = ~1u;
  const auto pair = [&](uint32_t first, uint32_t second) {
    return lexicon.vocabulary.size() + int64_t(bigram_bucket(first, second, kAanBigramBuckets));
  };
  const int64_t begin = document.bounds[sentence], end = document.bounds[sentence + 1];
  thread_local std::vector<Negations::Cue> cues;
  lexicon.negations.find(document.words, begin, end, cues);
  Negations::Scope scope(cues);
  uint32_t previous = kStart;
  for (int64_t t = begin; t < end; ++t) {
    const int32_t word = document.words[t];
    const int mark = mark_keywords ? mentions.marked(t) : 0;
    const uint32_t current = mark > 0 ? kKeyword : mark < 0 ? kNegatedKeyword : word + kFirstWord;
    if (word != Vocabulary::kUnknown) visit(scope.covers(t) ? pair(kNegation, word) : int64_t(word));
    visit(pair(previous, current));
    previous = current;
  }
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
    const Document document = mentions.find(lexicon, corpus[selection.documents[i]], selection.aspects[i]);
    for (int64_t s = 0; s < document.sentences; ++s) {
      for_each_ngram(document, s, mentions, mark_keywords, lexicon, count);
    }
    poll_interrupt();
  }
  return counts;
}

Ngrams::Ngrams(std::shared_ptr<const AanLexicon> lexicon, const int32_t* features, const float* idf,
               int64_t count, std::array<float, kMentionKinds> relevance, bool mark_keywords)
    : lexicon_(std::move(lexicon)),
      columns_(count),
      idf_(idf, idf + count),
      relevance_(relevance),
      mark_keywords_(mark_keywords) {
  const int64_t all = int64_t(lexicon_->vocabulary.size()) + kAanBigramBuckets;
  groups_.resize(all / 32 + 1);
  for (int64_t column = 0; column < count; ++column) {
    const int32_t feature = features[column];
    if (feature <= (column ? features[column - 1] : -1) || feature >= all) {
      throw std::invalid_argument("n-gram " + std::to_string(feature) + " is out of order or of range");
    }
    KeyGroup& group = groups_[feature / 32];
    if (!group.present) group.before = uint32_t(column);
    group.present |= 1u << feature % 32;
    columns_[column] = int32_t(column);
  }
}

int64_t Ngrams::entries(const Document& document, const AspectMentions& mentions, int32_t* columns,
                        float* values) const {
  const RowLookupKernels& lookup = row_lookup_kernels();
  int64_t kept = 0;
  for (int64_t s = 0; s < document.sentences; ++s) {
    int64_t count = 0;
    for_each_ngram(document, s, mentions, mark_keywords_, *lexicon_, [&](int64_t feature) {
      __builtin_prefetch(&groups_[feature / 32]);
      columns[kept + count++] = int32_t(feature);
    });
    count = lookup.find(groups_.data(), columns_.data(), columns + kept, count);
    std::fill_n(values + kept, count, relevance_[mentions.mention(s)]);
    kept += count;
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
  parallel_ranges(selection.count, kNgramBlockDocuments, threads, [&](Range range, int) {
    AspectMentions mentions;
    for (int64_t i = range.begin; i < range.end; ++i) {
      const Document document =
          mentions.find(*lexicon_, corpus[selection.documents[i]], selection.aspects[i]);
      const int64_t used =
          entries(document, mentions, columns.data() + offsets[i], values.data() + offsets[i]);
      for (int64_t at = offsets[i] + used; at < offsets[i + 1]; ++at) columns[at] = 0, values[at] = 0;
    }
  });
  return {std::move(offsets), std::move(columns), std::move(values)};
}

}  // namespace pyaan
