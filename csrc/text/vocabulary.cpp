#include "text/vocabulary.h"

#include <algorithm>

namespace pyaan {
namespace {

uint64_t load_eight(const char* from) {
  uint64_t bytes;
  std::memcpy(&bytes, from, 8);
  return bytes;
}

uint64_t head_of(std::string_view word) {
  if (word.size() >= 8) return load_eight(word.data());
  uint64_t head = 0;
  for (size_t i = 0; i < word.size(); ++i) head |= uint64_t(uint8_t(word[i])) << 8 * i;
  return head;
}

// The same without a branch, for a token, which is never empty and is followed by readable bytes.
uint64_t head_of_token(std::string_view token) {
  return load_eight(token.data()) & ~uint64_t(0) >> 8 * (8 - std::min<size_t>(token.size(), 8));
}

uint64_t mix(uint64_t x) {
  const __uint128_t product = __uint128_t(x) * 0x9E3779B97F4A7C15;
  return uint64_t(product) ^ uint64_t(product >> 64);
}

}  // namespace

inline uint64_t Vocabulary::home(std::string_view word, uint64_t head) const {
  if (word.size() > 8) {
    for (size_t at = 8; at + 8 < word.size(); at += 8) head = mix(head) ^ load_eight(word.data() + at);
    head = mix(head + word.size()) ^ load_eight(word.data() + word.size() - 8);
  }
  return head * 0x9E3779B97F4A7C15 >> shift_;
}

inline Vocabulary::Slot& Vocabulary::slot_of(std::string_view word, uint64_t head, uint64_t position) const {
  for (;; position = (position + 1) & (slots_.size() - 1)) {
    Slot& slot = slots_[position];
    if (!slot.id_plus_one) return slot;
    if (slot.head == head && slot.size == word.size() &&
        (word.size() <= 8 || this->word(slot.id_plus_one - 1) == word)) {
      return slot;
    }
  }
}

int32_t Vocabulary::find(std::string_view word) const {
  const uint64_t head = head_of(word);
  return slot_of(word, head, home(word, head)).id_plus_one - 1;
}

void Vocabulary::prefetch(std::string_view word) const {
  __builtin_prefetch(&slots_[home(word, head_of(word))]);
}

int32_t Vocabulary::add(std::string_view word) {
  if (size() >= slots_.size() / 2) grow();
  const uint64_t head = head_of(word);
  Slot& slot = slot_of(word, head, home(word, head));
  if (!slot.id_plus_one) {
    bytes_ += word;
    offsets_.push_back(int64_t(bytes_.size()));
    slot = {head, uint32_t(word.size()), size()};
  }
  return slot.id_plus_one - 1;
}

// Two passes, so that the cache misses of a whole text overlap.
void Vocabulary::find_all(const Tokenizer& tokenizer, int64_t count, int32_t* ids) const {
  for (int64_t i = 0; i < count; ++i) {
    const std::string_view token = tokenizer.token(i);
    ids[i] = int32_t(home(token, head_of_token(token)));
    __builtin_prefetch(&slots_[ids[i]]);
  }
  for (int64_t i = 0; i < count; ++i) {
    const std::string_view token = tokenizer.token(i);
    ids[i] = slot_of(token, head_of_token(token), ids[i]).id_plus_one - 1;
  }
}

// Refilling in id order gives the earliest words, which are the most frequent, their home slots.
void Vocabulary::grow() {
  const int bits = slots_.size() < (1 << 20) ? 2 : 1;
  slots_ = Buffer<Slot>(slots_.size() << bits);
  shift_ -= bits;
  for (int32_t id = 0; id < size(); ++id) {
    if (id + kWordsAhead < size()) prefetch(word(id + kWordsAhead));
    const std::string_view text = word(id);
    const uint64_t head = head_of(text);
    slot_of(text, head, home(text, head)) = {head, uint32_t(text.size()), id + 1};
  }
}

}  // namespace pyaan
