// SCBow's features. Each has a key: n-grams hash into [0, buckets), and the word with id i is buckets + i.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "text/hashing.h"
#include "text/tokenizer.h"
#include "text/vocabulary.h"

namespace pyaan {

// Ends every text, so that its row acts as a bias and n-grams can tell what comes last.
constexpr std::string_view kEndOfText = "</s>";

struct FeatureSpec {
  TokenMode mode = TokenMode::unicode;
  int word_ngrams = 1;
  int min_chars = 0, max_chars = 0;  // No character n-grams if max_chars is 0.
  int32_t buckets = 0;
  // With idf weights character n-grams have buckets of their own, because they weigh less. Otherwise a text
  // is the plain mean of its features, as in fastText.
  bool idf = false;
  // With idf weights: whether a feature weighs more each time its count doubles.
  bool counts_repeats = false;
  // With idf weights, the rules of format 3. A word of the vocabulary has one key, and RowMap folds its
  // character n-grams into that. Any other word is hashed whole. With word n-grams come the first word, the
  // text's Style and length, and longer runs of unspaced letters.
  bool folded = false;

  void validate() const;
  int32_t first_char_bucket() const {
    return idf && (word_ngrams > 1 || folded) && max_chars ? buckets / 2 : 0;
  }
  int32_t word_ngram_buckets() const { return first_char_bucket() ? first_char_bucket() : buckets; }
  bool is_char_ngram(int64_t key) const { return max_chars && key >= first_char_bucket() && key < buckets; }
};

// What a text's words do not show.
struct Style {
  uint8_t capitals : 7;  // 0 for none, and one more each time their share of the words doubles.
  uint8_t has_unspaced_letters : 1;
};

// A text as KeyMaker reads it.
struct Words {
  const int32_t* ids;  // Vocabulary::kUnknown for a new word.
  int64_t count;
  Style style;
};

// A vocabulary that also knows each word's hash.
class Lexicon {
 public:
  int32_t add(std::string_view word) {
    const int32_t id = words_.add(word);
    if (size_t(id) == hashes_.size()) hashes_.push_back(hash_word(word.data(), word.size()));
    return id;
  }
  const Vocabulary& words() const { return words_; }
  uint32_t hash(int32_t id) const { return hashes_[id]; }
  const std::vector<uint32_t>& hashes() const { return hashes_; }

 private:
  Vocabulary words_;
  std::vector<uint32_t> hashes_;
};

// Splits a text into the words that features are made of, kEndOfText last. In whitespace mode it follows
// fastText in leaving out labels and in stopping at a literal "</s>".
class WordReader {
 public:
  explicit WordReader(TokenMode mode, bool keep_spans = false) : mode_(mode), tokenizer_(mode, keep_spans) {}

  int64_t read(std::string_view text, const Vocabulary& vocabulary);

  Style style() const;
  int64_t spelt() const { return last_; }             // The words before kEndOfText.
  const int32_t* ids() const { return ids_.data(); }  // Vocabulary::kUnknown for a new word.
  std::string_view word(int64_t i) const {
    return i == last_ ? kEndOfText : tokenizer_.token(token_index(i));
  }
  ByteSpan span(int64_t i) const { return tokenizer_.span(token_index(i)); }  // Of any word but the last.

 private:
  int64_t token_index(int64_t i) const { return kept_.empty() ? i : kept_[i]; }

  TokenMode mode_;
  Tokenizer tokenizer_;
  std::vector<int32_t> ids_, kept_;
  int64_t last_ = 0;
};

// Turns one text's words into keys. It owns its scratch space, so use one per thread.
class KeyMaker {
 public:
  explicit KeyMaker(const FeatureSpec& spec = {}) { use(spec); }

  void use(const FeatureSpec& spec) {
    spec_ = spec;
    word_bucket_ = Modulo(spec.word_ngram_buckets());
    char_bucket_ = Modulo(spec.buckets - spec.first_char_bucket());
  }

  // Each returns the number of keys. Words that `listed` marks with 0 are taken for new ones, unless it is
  // null.
  int64_t from_ids(const Words& text, const Lexicon& lexicon, const uint8_t* listed);
  int64_t from_reader(const WordReader& reader, int64_t count, const Lexicon& lexicon);
  int64_t char_ngrams_of(std::string_view word);

  int32_t* keys() { return keys_.data(); }
  // The first keys of the last text are those of its words that have a key of their own.
  int64_t listed_words() const { return listed_words_; }
  // The last keys of a text are those of its capitals and its length.
  int64_t style_keys() const { return spec_.folded && spec_.word_ngrams > 1 ? 2 : 0; }

  // As from_reader(). For each key but those of the style, it gives the words that it was made of.
  struct Origin {
    int64_t first_word, last_word;
  };
  std::vector<Origin> origins(const WordReader& reader, int64_t count, const Lexicon& lexicon);

 private:
  // The remainder by a fixed divisor, without a division.
  class Modulo {
   public:
    explicit Modulo(uint64_t divisor = 0)
        : divisor_(divisor), inverse_(divisor ? ~uint64_t(0) / divisor : 0) {}
    int32_t operator()(uint64_t x) const {
      const uint64_t rest = x - uint64_t(__uint128_t(x) * inverse_ >> 64) * divisor_;
      return int32_t(rest >= divisor_ ? rest - divisor_ : rest);
    }

    // For a power of two, the low bits that are the remainder; otherwise 0.
    uint32_t mask() const { return divisor_ & (divisor_ - 1) ? 0 : uint32_t(divisor_ - 1); }

   private:
    uint64_t divisor_, inverse_;
  };

  template <class IsListed, class WordAt, class Note>
  int64_t make(const Words& text, int64_t spelt, const Lexicon& lexicon, const IsListed& is_listed,
               const WordAt& word_at, const Note& note);
  template <class Note>
  int64_t add_word_ngrams(int64_t count, int64_t size, const Note& note);
  template <class WordAt, class Note>
  int64_t add_letter_ngrams(int64_t count, const WordAt& word_at, int64_t size, const Note& note);
  template <class WordAt, class Note>
  int64_t add_char_ngrams(int64_t count, const WordAt& word_at, int64_t size, const Note& note);
  int64_t spell(const std::string_view* words, int64_t count, int& widest);

  FeatureSpec spec_;
  Modulo word_bucket_, char_bucket_;
  int64_t listed_words_ = 0;
  std::vector<int32_t> keys_, unlisted_;
  std::vector<uint32_t> hashes_, states_;
  std::vector<uint64_t> ngrams_;
  std::vector<std::string_view> words_;
  std::vector<uint32_t> characters_;
  std::vector<int16_t> owners_;  // Each character's word, between two -1s.
};

}  // namespace pyaan
