#include "aan/documents.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "aan/paragraphs.h"
#include "base/parallel.h"
#include "text/census.h"

namespace pyaan {
namespace {

constexpr int64_t kBlockWords = 1 << 20, kBlockDocuments = 256;

Vocabulary vocabulary_of(const Texts& words) {
  Vocabulary vocabulary;
  for (const std::string_view word : words) {
    const int32_t next = vocabulary.size();
    if (word.empty() || vocabulary.add(word) != next) {
      throw std::invalid_argument("word " + std::to_string(next) + " of the vocabulary is empty or a repeat");
    }
  }
  return vocabulary;
}

Vocabulary words_of(const Phrases& groups) {
  Vocabulary vocabulary;
  for (const auto& group : groups) {
    for (const std::string& phrase : group) {
      for (const std::string& word : keyword_words(phrase, false)) vocabulary.add(word);
    }
  }
  return vocabulary;
}

// Appends the text's word ids and sentence ends. After each paragraph it calls done(where the paragraph
// starts in the text, its first word, its first sentence), while the tokenizer still holds it.
template <class Done>
void append_text(std::string_view text, const Vocabulary& vocabulary, const Negations& negations,
                 const ReadingRules& rules, Tokenizer& tokenizer, std::vector<int32_t>& words,
                 std::vector<int64_t>& ends, Done done) {
  const auto paragraph = rules.format > 1 ? paragraph_length : paragraph_length_in_format_1;
  for (size_t start = 0, length; start < text.size(); start += length) {
    // A text over the limit goes to the tokenizer whole, which refuses it.
    length = text.size() > Tokenizer::kMaxTextBytes ? text.size() : paragraph(text.substr(start));
    const int64_t count = tokenizer.split(text.substr(start, length));
    const size_t first_word = words.size(), first_sentence = ends.size();
    words.resize(first_word + count);
    vocabulary.find_all(tokenizer, count, words.data() + first_word);
    append_sentence_ends(tokenizer, count, rules, int64_t(first_word), ends);
    if (rules.clauses) negations.join_lists(words.data(), int64_t(first_word), ends, first_sentence);
    done(start, first_word, first_sentence);
  }
}

// Calls visit(ids, their number) for one run after another, and polls for an interrupt between them.
template <class Visit>
void for_each_block(const Store<int32_t>& ids, Visit visit) {
  parallel_ranges(ids.size(), kBlockWords, 1,
                  [&](Range run, int) { visit(ids.data() + run.begin, run.size()); });
}

}  // namespace

AanLexicon::AanLexicon(const Texts& words, const Phrases& keywords, const ReadingRules& rules)
    : vocabulary(vocabulary_of(words)),
      keywords(vocabulary, keywords, rules.format > 1),
      negations(vocabulary, rules.negations),
      rules(rules) {}

void AanLexicon::check_aspect(int32_t aspect) const {
  if (aspect < kWholeText || aspect >= keywords.aspects()) {
    throw std::invalid_argument("there is no aspect " + std::to_string(aspect));
  }
}

Document DocumentReader::read(std::string_view text) {
  words_.clear();
  spans_.clear();
  bounds_.assign(1, 0);
  const auto finish = [&](size_t start, size_t first_word, size_t) {
    for (size_t at = first_word; lexicon_.keywords.has_stems() && at < words_.size(); ++at) {
      if (words_[at] == Vocabulary::kUnknown)
        words_[at] = lexicon_.keywords.stem_of(tokenizer_.token(at - first_word));
    }
    for (size_t i = 0; keep_spans_ && first_word + i < words_.size(); ++i) {
      spans_.push_back(
          {uint32_t(start + tokenizer_.span(i).begin), uint32_t(start + tokenizer_.span(i).end)});
    }
  };
  append_text(text, lexicon_.vocabulary, lexicon_.negations, lexicon_.rules, tokenizer_, words_, bounds_,
              finish);
  return {words_.data(), bounds_.data(), int64_t(bounds_.size()) - 1};
}

DocumentCorpus::DocumentCorpus(const ReadingRules& rules, const Spill& spill)
    : rules_(rules),
      seen_(words_of(rules.negations)),
      negations_(seen_, rules.negations),
      sentences_(spill),
      words_(spill),
      first_sentences_(spill) {
  const int64_t zero = 0;
  first_sentences_.append(&zero, 1);
}

void DocumentCorpus::add(const Texts& texts, int threads) {
  if (lexicon_) throw std::invalid_argument("the corpus is finished");
  PerThread<Tokenizer> tokenizers(threads);
  std::vector<int64_t> lengths(texts.size());  // In sentences.
  const auto read = [&](int64_t text, int worker, WordBlock& block) {
    Tokenizer& tokenizer = tokenizers[worker];
    const auto note_new_words = [&](size_t, size_t first_word, size_t first_sentence) {
      block.note_new_words(first_word, [&](int64_t i) { return tokenizer.token(i); });
      lengths[text] += int64_t(block.ends.size() - first_sentence);
    };
    append_text(texts[text], seen_, negations_, rules_, tokenizer, block.ids, block.ends, note_new_words);
  };
  sentences_.add(texts, threads, read, seen_, [&](std::string_view word) { return seen_.add(word); });
  std::inclusive_scan(lengths.begin(), lengths.end(), lengths.begin(), std::plus(), first_sentences_[size()]);
  first_sentences_.append(lengths.data(), int64_t(lengths.size()));
}

std::vector<int64_t> DocumentCorpus::count_seen() const {
  std::vector<int64_t> counts(seen_.size());
  for_each_block(sentences_.ids, [&](const int32_t* ids, int64_t count) {
    for (int64_t i = 0; i < count; ++i) ++counts[ids[i]];
  });
  return counts;
}

std::vector<int64_t> DocumentCorpus::provisional_offsets() const {
  if (lexicon_) throw std::invalid_argument("the corpus is finished");
  std::vector<int64_t> offsets(size() + 1);
  for (int64_t document = 0; document <= size(); ++document)
    offsets[document] = sentences_.offsets[first_sentences_[document]];
  return offsets;
}

std::vector<uint64_t> DocumentCorpus::fingerprints(int threads) const {
  return pyaan::fingerprints({sentences_.ids.data(), provisional_offsets().data(), size()}, threads);
}

std::vector<int32_t> DocumentCorpus::documents_of_words(int threads) const {
  return texts_of_words({sentences_.ids.data(), provisional_offsets().data(), size()}, nullptr, seen_.size(),
                        threads);
}

void DocumentCorpus::finish(std::shared_ptr<const AanLexicon> lexicon) {
  if (lexicon_) throw std::invalid_argument("the corpus is finished");
  std::vector<int32_t> final_ids(seen_.size()), block;
  for (int32_t id = 0; id < seen_.size(); ++id) {
    final_ids[id] = lexicon->vocabulary.find(seen_.word(id));
    if (final_ids[id] == Vocabulary::kUnknown) final_ids[id] = lexicon->keywords.stem_of(seen_.word(id));
  }
  words_.clear();  // An interrupted call may have left some.
  for_each_block(sentences_.ids, [&](const int32_t* provisional, int64_t count) {
    block.resize(count);
    for (int64_t i = 0; i < count; ++i) block[i] = final_ids[provisional[i]];
    words_.append(block.data(), count);
  });
  sentences_.ids.clear();
  lexicon_ = std::move(lexicon);
  seen_ = {};
}

const AanLexicon& DocumentCorpus::lexicon() const {
  if (!lexicon_) throw std::invalid_argument("the corpus is not finished");
  return *lexicon_;
}

void DocumentCorpus::check(const DocumentAspects& selection, const AanLexicon& expected) const {
  if (&lexicon() != &expected) throw std::invalid_argument("the corpus has another lexicon");
  for (int64_t i = 0; i < selection.count; ++i) {
    expected.check_aspect(selection.aspects[i]);
    if (selection.documents[i] < 0 || selection.documents[i] >= size()) {
      throw std::invalid_argument("there is no document " + std::to_string(selection.documents[i]));
    }
  }
}

std::vector<int64_t> DocumentCorpus::match_keywords(bool* mentions, int threads) const {
  const Keywords& keywords = lexicon().keywords;
  std::vector<std::vector<int64_t>> matches(threads, std::vector<int64_t>(keywords.size()));
  parallel_ranges(size(), kBlockDocuments, threads, [&](Range range, int worker) {
    for (int64_t d = range.begin; d < range.end; ++d) {
      const Document document = (*this)[d];
      bool* mentioned = mentions + d * keywords.aspects();
      std::fill_n(mentioned, keywords.aspects(), false);
      keywords.for_each_match(document.words, document.begin(), document.end(), [&](auto& keyword, int64_t) {
        mentioned[keyword.aspect] = true;
        ++matches[worker][keyword.index];
      });
    }
  });
  for (int worker = 1; worker < threads; ++worker) {
    for (int32_t k = 0; k < keywords.size(); ++k) matches[0][k] += matches[worker][k];
  }
  return matches[0];
}

std::vector<uint8_t> DocumentCorpus::assertion_statuses(const DocumentAspects& selection, int threads) const {
  check(selection, lexicon());
  std::vector<uint8_t> found(selection.count);
  parallel_ranges(selection.count, kBlockDocuments, threads, [&](Range range, int) {
    AspectMentions mentions;
    for (int64_t i = range.begin; i < range.end; ++i) {
      mentions.find(*lexicon_, (*this)[selection.documents[i]], selection.aspects[i]);
      found[i] = mentions.assertion_status();
    }
  });
  return found;
}

}  // namespace pyaan
