#include "scbow/features.h"

#include <algorithm>
#include <stdexcept>

#include "base/layout.h"
#include "base/parallel.h"
#include "cpu/char_ngrams.h"

namespace pyaan {
namespace {

constexpr std::string_view kLabelPrefix = "__label__";
constexpr int64_t kWordsAtOnce = 128;  // Their characters stay in the first-level cache.

template <class T>
T* at_least(std::vector<T>& scratch, int64_t size) {
  if (int64_t(scratch.size()) < size) scratch.resize(size + size / 2);
  return scratch.data();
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
  if (spec_.max_chars) size = add_char_ngrams(spelt, word_at, size, [](int64_t) {});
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

// Lays out "<word>" for each word, and returns the number of characters.
int64_t KeyMaker::spell(const std::string_view* words, int64_t count, int& widest) {
  int64_t room = 2 * count + spec_.max_chars + kPadding;
  for (int64_t i = 0; i < count; ++i) room += int64_t(words[i].size());
  uint32_t* characters = at_least(characters_, room);
  int16_t* owners = at_least(owners_, room + 1) + 1;
  int64_t at = 0;
  uint32_t all_bits = 0;
  for (int16_t word = 0; word < count; ++word) {
    uint32_t character = characters[at] = '<', shift = 0;
    owners[at] = word;
    for (const char byte : words[word]) {
      const uint32_t continues = -uint32_t(((byte & 0xC0) == 0x80) & (shift < 24));
      shift = (shift + 8) & continues;
      at += ~continues & 1;
      all_bits |= characters[at] = character = (character & continues) | uint32_t(uint8_t(byte)) << shift;
      owners[at] = word;
    }
    characters[++at] = '>';
    owners[at++] = word;
  }
  owners[-1] = owners[at] = -1;
  widest = 4 - __builtin_clz(all_bits | 1) / 8;
  return at;
}

// Every character starts an n-gram of each length, and those that stay within a word are kept. `note` gets
// the word of each.
template <class WordAt, class Note>
int64_t KeyMaker::add_char_ngrams(int64_t count, const WordAt& word_at, int64_t size, const Note& note) {
  const int64_t first_key = size;
  for (int64_t first = 0; first < count; first += kWordsAtOnce) {
    if (first % (512 * kWordsAtOnce) == kWordsAtOnce) poll_interrupt();
    const int64_t taken = std::min(kWordsAtOnce, count - first);
    std::string_view* words = at_least(words_, taken);
    for (int64_t i = 0; i < taken; ++i) __builtin_prefetch((words[i] = word_at(first + i)).data());
    int widest;
    const int64_t length = spell(words, taken, widest);
    uint32_t* states = at_least(states_, padded(length));
    std::fill_n(states, padded(length), kEmptyHash);
    const int16_t* owners = owners_.data() + 1;
    for (int n = 1; n <= spec_.max_chars; ++n) {
      char_ngram_kernels().extend(states, characters_.data() + n - 1, length, widest);
      if (n < spec_.min_chars) continue;
      int32_t* keys = at_least(keys_, size + length);
      // A bracket alone says nothing, so a lone character must have its word on both sides.
      const int16_t *before = owners - (n == 1), *after = owners + std::max(n - 1, 1);
      for (int64_t start = 0; start + n <= length; ++start) {
        const bool kept = before[start] == after[start];
        keys[size] = int32_t(states[start]);
        size += kept;
        if (kept) note(first + owners[start]);
      }
    }
  }
  int32_t* keys = keys_.data();
  const int32_t first_bucket = spec_.first_char_bucket();
  const Modulo bucket = char_bucket_;
  if (const uint32_t mask = bucket.mask()) {
    for (int64_t i = first_key; i < size; ++i) keys[i] = first_bucket + int32_t(uint32_t(keys[i]) & mask);
  } else {
    for (int64_t i = first_key; i < size; ++i) keys[i] = first_bucket + bucket(uint32_t(keys[i]));
  }
  return size;
}

std::vector<KeyMaker::Origin> KeyMaker::origins(const WordReader& reader, int64_t count) {
  std::vector<Origin> origins;
  for (int64_t i = 0; i < count; ++i) {
    if (reader.ids()[i] != Vocabulary::kUnknown) origins.push_back({i, i});
  }
  const auto word_at = [&](int64_t i) { return reader.word(i); };
  if (spec_.max_chars) add_char_ngrams(count - 1, word_at, 0, [&](int64_t i) { origins.push_back({i, i}); });
  for (int more = 1; more < spec_.word_ngrams; ++more) {
    for (int64_t i = 0; i + more < count; ++i) origins.push_back({i, i + more});
  }
  return origins;
}

}  // namespace pyaan
