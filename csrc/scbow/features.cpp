#include "scbow/features.h"

#include <algorithm>
#include <stdexcept>

#include "base/layout.h"
#include "base/parallel.h"
#include "cpu/char_ngrams.h"
#include "text/unicode.h"

namespace pyaan {
namespace {

constexpr std::string_view kLabelPrefix = "__label__";
constexpr int64_t kWordsAtOnce = 128;  // Their characters stay in the first-level cache.
constexpr int kLongestLetterNgram = 4;
// Each stands where an n-gram has the hash of its first word.
constexpr uint32_t kStartOfText = 1, kCapitals = 2, kLength = 3;

constexpr auto is_known = [](int32_t id) { return id != Vocabulary::kUnknown; };

// From 1 up: twice the binary logarithm, roughly.
uint32_t half_octaves(uint64_t value) {
  const int octave = 63 - __builtin_clzll(value);
  return uint32_t(2 * octave + (octave && value >> (octave - 1) & 1));
}

template <class T>
T* at_least(std::vector<T>& scratch, int64_t size) {
  if (int64_t(scratch.size()) < size) scratch.resize(size + size / 2);
  return scratch.data();
}

}  // namespace

void FeatureSpec::validate() const {
  const bool hashes = word_ngrams > 1 || max_chars > 0 || folded;
  if (word_ngrams < 1 || word_ngrams > 64 || min_chars < 0 || max_chars < 0 || max_chars > 64 ||
      buckets < int(hashes) || buckets > 1 << 30 || (folded && !idf)) {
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

Style WordReader::style() const {
  const int64_t capitals = tokenizer_.capitals();
  const uint32_t level = capitals ? 1 + half_octaves(1 + uint64_t(8 * capitals / (last_ + 1))) / 2 : 0;
  return {uint8_t(level), tokenizer_.has_unspaced_letters()};
}

int64_t KeyMaker::from_ids(const Words& text, const Lexicon& lexicon, const uint8_t* listed) {
  return make(
      text, text.count - 1, lexicon, [=](int32_t id) { return !listed || listed[id]; },
      [&](int64_t i) { return lexicon.words().word(text.ids[i]); }, [](int64_t, int64_t) {});
}

int64_t KeyMaker::from_reader(const WordReader& reader, int64_t count, const Lexicon& lexicon) {
  return make(
      {reader.ids(), count, reader.style()}, reader.spelt(), lexicon, is_known,
      [&](int64_t i) { return reader.word(i); }, [](int64_t, int64_t) {});
}

std::vector<KeyMaker::Origin> KeyMaker::origins(const WordReader& reader, int64_t count,
                                                const Lexicon& lexicon) {
  std::vector<Origin> origins;
  make(
      {reader.ids(), count, reader.style()}, reader.spelt(), lexicon, is_known,
      [&](int64_t i) { return reader.word(i); },
      [&](int64_t first, int64_t last) { origins.push_back({first, last}); });
  return origins;
}

int64_t KeyMaker::char_ngrams_of(std::string_view word) {
  return word == kEndOfText ? 0 : add_char_ngrams(1, [&](int64_t) { return word; }, 0, [](int64_t) {});
}

// `note` gets the first and the last word of each key.
template <class IsListed, class WordAt, class Note>
int64_t KeyMaker::make(const Words& text, int64_t spelt, const Lexicon& lexicon, const IsListed& is_listed,
                       const WordAt& word_at, const Note& note) {
  const auto [ids, count, style] = text;
  const bool needs_hashes = spec_.word_ngrams > 1 || spec_.folded;
  uint32_t* hashes = at_least(hashes_, count);
  int32_t *keys = at_least(keys_, count), *unlisted = at_least(unlisted_, count);
  const uint32_t* hash_of_word = lexicon.hashes().data();
  const int32_t buckets = spec_.buckets;
  int64_t size = 0;
  for (int64_t i = 0; i < count; ++i) {
    const int32_t id = ids[i];
    if (needs_hashes)
      hashes[i] = is_known(id) ? hash_of_word[id] : hash_word(word_at(i).data(), word_at(i).size());
    const bool listed = is_listed(id);
    keys[size] = buckets + id;
    unlisted[i - size] = int32_t(i);
    size += listed;
    if (listed) note(i, i);
  }
  int64_t strangers = count - (listed_words_ = size);
  strangers -= strangers && unlisted[strangers - 1] >= spelt;
  for (int64_t i = 0; spec_.folded && i < strangers; ++i) {
    // Two words whose low bits agree share their n-grams' buckets, so this one depends on the others.
    keys[size++] = word_bucket_(hashes[unlisted[i]] * uint64_t(0x9E3779B97F4A7C15) >> 32);
    note(unlisted[i], unlisted[i]);
  }
  if (spec_.max_chars) {
    const auto place = [&](int64_t i) { return spec_.folded ? unlisted[i] : i; };
    size = add_char_ngrams(
        spec_.folded ? strangers : spelt, [&](int64_t i) { return word_at(place(i)); }, size,
        [&](int64_t i) { note(place(i), place(i)); });
  }
  if (spec_.word_ngrams == 1) return size;
  size = add_word_ngrams(count, size, note);
  if (!spec_.folded || !count) return size;

  if (style.has_unspaced_letters) size = add_letter_ngrams(spelt, word_at, size, note);
  keys = at_least(keys_, size + 3);
  note(0, 0);
  keys[size++] = word_bucket_(extend_ngram(kStartOfText, hashes[0]));
  keys[size++] = word_bucket_(extend_ngram(kCapitals, style.capitals));
  keys[size++] = word_bucket_(extend_ngram(kLength, half_octaves(uint64_t(count))));
  return size;
}

template <class Note>
int64_t KeyMaker::add_word_ngrams(int64_t count, int64_t size, const Note& note) {
  int32_t* keys = at_least(keys_, size + count * (spec_.word_ngrams - 1));
  const uint32_t* hashes = hashes_.data();
  const Modulo bucket = word_bucket_;
  if (const uint32_t mask = bucket.mask(); mask && spec_.word_ngrams == 2) {
    // The default. Only the low 32 bits matter, so this vectorises.
    for (int64_t i = 0; i + 1 < count; ++i) {
      keys[size + i] = int32_t(uint32_t(extend_ngram(hashes[i], hashes[i + 1])) & mask);
      note(i, i + 1);
    }
    return size + std::max<int64_t>(count - 1, 0);
  }
  uint64_t* ngrams = at_least(ngrams_, count);
  for (int64_t i = 0; i < count; ++i) ngrams[i] = start_ngram(hashes[i]);
  for (int more = 1; more < spec_.word_ngrams; ++more) {
    for (int64_t i = 0; i + more < count; ++i) {
      keys[size++] = bucket(ngrams[i] = extend_ngram(ngrams[i], hashes[i + more]));
      note(i, i + more);
    }
  }
  return size;
}

// The runs of unspaced letters that are longer than the word n-grams.
template <class WordAt, class Note>
int64_t KeyMaker::add_letter_ngrams(int64_t count, const WordAt& word_at, int64_t size, const Note& note) {
  int32_t* keys = at_least(keys_, size + count * kLongestLetterNgram);
  for (int64_t last = 0, run = 0; last < count; ++last) {
    const std::string_view word = word_at(last);
    const char* at = word.data();
    run = unicode::is_unspaced_letter(unicode::decode(at, at + word.size())) ? run + 1 : 0;
    uint64_t ngram = 0;
    for (int64_t length = 1; length <= std::min<int64_t>(run, kLongestLetterNgram); ++length) {
      ngram = extend_ngram(ngram, hashes_[last + 1 - length]);
      if (length <= spec_.word_ngrams) continue;
      keys[size++] = word_bucket_(ngram);
      note(last + 1 - length, last);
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

}  // namespace pyaan
