#include "scbow/features.h"

#include <algorithm>
#include <stdexcept>

#include "base/parallel.h"

namespace pyaan {
namespace {

constexpr std::string_view kLabelPrefix = "__label__";

template <class T>
T* at_least(std::vector<T>& scratch, int64_t size) {
  if (int64_t(scratch.size()) < size) scratch.resize(size + size / 2);
  return scratch.data();
}

// A character is packed into 32 bits, first byte lowest.
uint32_t hash_character(uint32_t hash, uint32_t character) {
  do {
    hash = hash_next_byte(hash, char(character));
  } while (character >>= 8);
  return hash;
}

}  // namespace

void FeatureSpec::validate() const {
  const bool hashes = word_ngrams > 1 || max_chars > 0;
  if (word_ngrams < 1 || word_ngrams > 64 || min_chars < 0 || max_chars < 0 || max_chars > 64 ||
      buckets < int(hashes) || buckets > 1 << 30) {
    throw std::invalid_argument("n-gram sizes or buckets are out of range");
  }
}

int64_t WordReader::read(std::string_view text, const Vocabulary& vocabulary) {
  last_ = tokenizer_.split(text);
  int32_t* ids = at_least(ids_, last_ + 1);
  vocabulary.find_all(tokenizer_, last_, ids);
  kept_.clear();
  const int32_t end_id = vocabulary.find(kEndOfText);
  const auto is_special = [&](int64_t i) {
    if (ids[i] != Vocabulary::kUnknown && ids[i] != end_id) return false;
    const std::string_view token = tokenizer_.token(i);
    return token == kEndOfText || token.substr(0, kLabelPrefix.size()) == kLabelPrefix;
  };
  if (mode_ == TokenMode::whitespace) {
    int64_t plain = 0;
    while (plain < last_ && !is_special(plain)) ++plain;
    if (plain < last_) {
      for (int64_t i = 0; i < last_ && tokenizer_.token(i) != kEndOfText; ++i) {
        if (!is_special(i)) kept_.push_back(int32_t(i));
      }
      last_ = int64_t(kept_.size());
      for (int64_t i = 0; i < last_; ++i) ids[i] = ids[kept_[i]];
    }
  }
  ids[last_] = end_id;
  return last_ + 1;
}

int64_t KeyMaker::from_ids(const int32_t* ids, int64_t count, const Lexicon& lexicon) {
  return make<true>(ids, count, count - 1, lexicon, [&](int64_t i) { return lexicon.words().word(ids[i]); });
}

int64_t KeyMaker::from_reader(const WordReader& reader, int64_t count, const Lexicon& lexicon) {
  return make<false>(reader.ids(), count, reader.spelt(), lexicon, [&](int64_t i) { return reader.word(i); });
}

template <bool AllKnown, class WordAt>
int64_t KeyMaker::make(const int32_t* ids, int64_t count, int64_t spelt, const Lexicon& lexicon,
                       const WordAt& word_at) {
  int32_t* keys = at_least(keys_, count);
  const int32_t buckets = spec_.buckets;
  int64_t size = 0;
  for (int64_t i = 0; i < count; ++i) {
    keys[size] = buckets + ids[i];
    size += AllKnown || ids[i] != Vocabulary::kUnknown;
  }
  for (int64_t i = 0; spec_.max_chars && i < spelt; ++i) {
    size = add_char_ngrams(word_at(i), size);
    if (i % 65536 == 65535) poll_interrupt();
  }
  if (spec_.word_ngrams == 1) return size;

  keys = at_least(keys_, size + count * (spec_.word_ngrams - 1));
  uint32_t* hashes = at_least(hashes_, count);
  for (int64_t i = 0; i < count; ++i) {
    hashes[i] = AllKnown || ids[i] != Vocabulary::kUnknown ? lexicon.hash(ids[i])
                                                           : hash_word(word_at(i).data(), word_at(i).size());
  }
  const Modulo bucket = word_bucket_;
  if (const uint32_t mask = bucket.mask(); mask && spec_.word_ngrams == 2) {
    // The default. Only the low 32 bits matter, so this vectorises.
    for (int64_t i = 0; i + 1 < count; ++i)
      keys[size + i] = int32_t(uint32_t(extend_ngram(hashes[i], hashes[i + 1])) & mask);
    return size + std::max<int64_t>(count - 1, 0);
  }
  uint64_t* ngrams = at_least(ngrams_, count);
  for (int64_t i = 0; i < count; ++i) ngrams[i] = start_ngram(hashes[i]);
  for (int more = 1; more < spec_.word_ngrams; ++more) {
    for (int64_t i = 0; i + more < count; ++i) {
      keys[size++] = bucket(ngrams[i] = extend_ngram(ngrams[i], hashes[i + more]));
    }
  }
  return size;
}

// All the n-grams of "<word>" grow together, a character at a time, so that their hashes do not wait on
// each other.
int64_t KeyMaker::add_char_ngrams(std::string_view word, int64_t size) {
  uint32_t* characters = at_least(characters_, int64_t(word.size()) + 2);
  int64_t length = 0;
  int shift = 0;
  characters[0] = '<';
  bool ascii = true;
  for (const char byte : word) {
    const bool continues = (byte & 0xC0) == 0x80 && shift < 24;
    shift = continues ? shift + 8 : 0;
    length += !continues;
    characters[length] = (continues ? characters[length] : 0) | uint32_t(uint8_t(byte)) << shift;
    ascii &= !continues;
  }
  characters[++length] = '>';
  ++length;

  uint32_t* states = at_least(states_, length);
  int32_t* keys = at_least(keys_, size + length * spec_.max_chars);
  const int32_t first_bucket = spec_.first_char_bucket();
  const Modulo bucket = char_bucket_;
  for (int n = 1; n <= spec_.max_chars; ++n) {
    const bool wanted = n >= spec_.min_chars;
    const int64_t starts = length - n + 1;
    for (int64_t start = 0; start < starts; ++start) {
      const uint32_t before = n == 1 ? kEmptyHash : states[start], next = characters[start + n - 1];
      states[start] = ascii ? hash_next_byte(before, char(next)) : hash_character(before, next);
    }
    // A bracket alone says nothing.
    for (int64_t start = n == 1; wanted && start < starts - (n == 1); ++start) {
      keys[size++] = first_bucket + bucket(states[start]);
    }
  }
  return size;
}

std::vector<KeyMaker::Origin> KeyMaker::origins(const WordReader& reader, int64_t count) {
  std::vector<Origin> origins;
  for (int64_t i = 0; i < count; ++i) {
    if (reader.ids()[i] != Vocabulary::kUnknown) origins.push_back({i, i});
  }
  for (int64_t i = 0; spec_.max_chars && i + 1 < count; ++i) {
    origins.insert(origins.end(), add_char_ngrams(reader.word(i), 0), {i, i});
  }
  for (int more = 1; more < spec_.word_ngrams; ++more) {
    for (int64_t i = 0; i + more < count; ++i) origins.push_back({i, i + more});
  }
  return origins;
}

}  // namespace pyaan
