// Raw text to documents of sentences of word ids: one at a time, or a whole corpus.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "aan/mentions.h"
#include "aan/sentences.h"
#include "text/word_ids.h"

namespace pyaan {

// All that an AAN needs in order to read a text.
struct AanLexicon {
  AanLexicon(const Texts& words, const Phrases& keywords, const ReadingRules& rules);
  void check_aspect(int32_t aspect) const;
  bool is_punctuation(int32_t word) const {
    return word != Vocabulary::kUnknown && pyaan::is_punctuation(vocabulary.word(word));
  }

  Vocabulary vocabulary;
  Keywords keywords;
  Negations negations;
  ReadingRules rules;
};

// It owns its scratch space, so use one per thread.
class DocumentReader {
 public:
  explicit DocumentReader(const AanLexicon& lexicon, bool keep_spans = false)
      : lexicon_(lexicon), keep_spans_(keep_spans), tokenizer_(TokenMode::unicode, keep_spans) {}

  // The document and the spans stay valid until the next call.
  Document read(std::string_view text);
  // Where each word stands in the text. Needs keep_spans.
  const std::vector<ByteSpan>& spans() const { return spans_; }

 private:
  const AanLexicon& lexicon_;
  bool keep_spans_;
  Tokenizer tokenizer_;
  std::vector<int32_t> words_;
  std::vector<int64_t> bounds_;
  std::vector<ByteSpan> spans_;
};

// A selection of a corpus's documents, each with the aspect from which to see it.
struct DocumentAspects {
  const int64_t* documents;
  const int32_t* aspects;
  int64_t count;
};

// The training texts. They are added with provisional ids, since the vocabulary depends on all of them, and
// renumbered by finish(). Nothing here depends on the number of threads.
class DocumentCorpus {
 public:
  DocumentCorpus(const ReadingRules& rules, const Spill& spill);

  void add(const Texts& texts, int threads);
  // Every word added so far, and how often each occurs.
  const Vocabulary& seen() const { return seen_; }
  std::vector<int64_t> count_seen() const;
  // Before finish(): see text/census.h.
  std::vector<uint64_t> fingerprints(int threads) const;
  std::vector<int32_t> documents_of_words(int threads) const;
  void finish(std::shared_ptr<const AanLexicon> lexicon);

  const AanLexicon& lexicon() const;  // Throws before finish().
  int64_t size() const { return first_sentences_.size() - 1; }
  const Store<int32_t>& words() const { return words_; }
  Document operator[](int64_t index) const {
    const int64_t first = first_sentences_[index];
    return {words_.data(), sentences_.offsets.data() + first, first_sentences_[index + 1] - first};
  }
  void check(const DocumentAspects& selection, const AanLexicon& expected) const;

  // Sets mentions[document, aspect] where a keyword occurs, and returns the matches of each keyword.
  std::vector<int64_t> match_keywords(bool* mentions, int threads) const;
  std::vector<uint8_t> assertion_statuses(const DocumentAspects& selection, int threads) const;

 private:
  std::vector<int64_t> provisional_offsets() const;

  ReadingRules rules_;
  Vocabulary seen_;  // It starts with the negating words, which splitting needs to know.
  Negations negations_;
  std::shared_ptr<const AanLexicon> lexicon_;
  WordIds sentences_;  // With the provisional ids, until finish() puts the final ones in `words_`.
  Store<int32_t> words_;
  Store<int64_t> first_sentences_;
};

}  // namespace pyaan
