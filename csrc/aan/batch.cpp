#include "aan/batch.h"

#include <algorithm>

#include "base/random.h"

namespace pyaan {
namespace {

// Numbers keys in order of first appearance, in memory that follows the batch and not the vocabulary.
class Numbering {
 public:
  explicit Numbering(int64_t most_keys) {
    while ((int64_t(1) << bits_) < 2 * most_keys) ++bits_;
    slots_.resize(size_t(1) << bits_);
  }

  // `next` for a new key.
  int64_t number(uint32_t key, int64_t next) {
    for (size_t at = key * 0x9E3779B97F4A7C15 >> (64 - bits_);; at = (at + 1) & (slots_.size() - 1)) {
      Slot& slot = slots_[at];
      if (slot.number_plus_one == 0) slot = {key, uint32_t(next + 1)};
      if (slot.key == key) return slot.number_plus_one - 1;
    }
  }

 private:
  struct Slot {
    uint32_t key, number_plus_one;
  };
  int bits_ = 1;
  std::vector<Slot> slots_;
};

}  // namespace

AanBatch assemble_batch(const DocumentCorpus& corpus, const DocumentAspects& selection,
                        const BatchSettings& settings) {
  const AanLexicon& lexicon = corpus.lexicon();
  corpus.check(selection, lexicon);
  const int32_t aspects = lexicon.keywords.aspects();
  int64_t tokens = 0;
  for (int64_t i = 0; i < selection.count; ++i) {
    const Document document = corpus[selection.documents[i]];
    tokens += document.end() - document.begin();
  }

  AanBatch batch;
  batch.tokens.reserve(tokens);
  batch.sentence_offsets = batch.document_offsets = {0};
  Numbering distinct(std::min(tokens, 3 * (int64_t(lexicon.vocabulary.size()) + 1)));
  Random random(settings.seed);
  AspectMentions mentions;
  for (int64_t i = 0; i < selection.count; ++i) {
    const Document document = mentions.find(lexicon, corpus[selection.documents[i]], selection.aspects[i]);
    batch.hits.resize(batch.hits.size() + document.sentences * aspects);
    mentions.write_hits(aspects, batch.hits.data() + batch.document_offsets.back() * aspects);
    for (int64_t s = 0; s < document.sentences; ++s) {
      for (int64_t t = document.bounds[s]; t < document.bounds[s + 1]; ++t) {
        const uint32_t row = random.uniform() < settings.word_dropout[i] ? 0 : document.words[t] + 1;
        const int marked = settings.mark_keywords ? mentions.marked(t) : 0;
        const auto next = int64_t(batch.rows.size());
        batch.tokens.push_back(distinct.number(3 * row + marked + 1, next));
        if (batch.tokens.back() < next) continue;
        batch.rows.push_back(row);
        batch.marked.push_back(marked);
      }
      batch.sentence_offsets.push_back(int64_t(batch.tokens.size()));
      batch.aspects.push_back(selection.aspects[i]);
      batch.mentions.push_back(mentions.mention(s));
    }
    batch.document_offsets.push_back(int64_t(batch.aspects.size()));
  }
  return batch;
}

}  // namespace pyaan
