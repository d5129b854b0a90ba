// Two stages. Text that is not ASCII is first rewritten, so that every byte above 127 belongs to a word.
// Then one vectorised pass lowers the ASCII letters and finds the boundaries, 64 bytes at a time.
#include "text/tokenizer.h"

#include <cstring>
#include <stdexcept>

#include "text/unicode.h"

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

namespace pyaan {
namespace {

typedef uint8_t Bytes __attribute__((vector_size(16)));
constexpr size_t kPadding = 64 + 8;

Bytes load_bytes(const char* from) {
  Bytes bytes;
  std::memcpy(&bytes, from, sizeof bytes);
  return bytes;
}

// The top bit of each byte.
template <class Vector>
uint64_t top_bits(Vector bytes) {
#if defined(__SSE2__)
  return uint32_t(_mm_movemask_epi8(__m128i(bytes)));
#else
  uint64_t halves[2];
  std::memcpy(halves, &bytes, sizeof halves);
  const auto gather = [](uint64_t half) { return (half & 0x8080808080808080) * 0x0002040810204081 >> 56; };
  return gather(halves[0]) | gather(halves[1]) << 8;
#endif
}

const char* skip_ascii(const char* at, const char* end) {
  for (; end - at >= 16; at += 16) {
    if (const uint64_t high = top_bits(load_bytes(at))) return at + __builtin_ctzll(high);
  }
  while (at < end && uint8_t(*at) < 0x80) ++at;
  return at;
}

int count_bits(uint64_t x) {
  x -= x >> 1 & 0x5555555555555555;
  x = (x & 0x3333333333333333) + (x >> 2 & 0x3333333333333333);
  return int(((x + (x >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56);
}

// Writes in groups of 8 whatever the count, which spares a mispredicted branch in most blocks.
uint32_t* append_positions(uint64_t bits, uint32_t base, uint32_t* out) {
  uint32_t* const end = out + count_bits(bits);
  for (; out < end; out += 8) {
    for (int i = 0; i < 8; ++i, bits &= bits - 1) out[i] = base + __builtin_ctzll(bits | 1ull << 63);
  }
  return end;
}

}  // namespace

int64_t Tokenizer::split(std::string_view text) {
  if (text.size() > kMaxTextBytes) {
    throw std::invalid_argument("a text has " + std::to_string(text.size() >> 20) +
                                " MiB, and the limit is " + std::to_string(kMaxTextBytes >> 20) + " MiB");
  }
  const char* end = text.data() + text.size();
  size_t size = text.size();
  capitals_ = 0, has_unspaced_letters_ = false;
  rewritten_ = mode_ == TokenMode::unicode && skip_ascii(text.data(), end) != end;
  if (rewritten_) {
    size = rewrite(text);
  } else {
    if (text_.size() < size + kPadding) text_.resize(size + kPadding);
    text.copy(text_.data(), size);
  }
  std::memset(text_.data() + size, ' ', kPadding);
  if (starts_.size() < size + kPadding) {
    starts_.resize(size + kPadding);
    ends_.resize(size + kPadding);
  }
  return mode_ == TokenMode::unicode ? find_tokens<TokenMode::unicode>(size)
                                     : find_tokens<TokenMode::whitespace>(size);
}

template <TokenMode Mode>
int64_t Tokenizer::find_tokens(size_t size) {
  uint32_t *starts = starts_.data(), *ends = ends_.data();
  char* const text = text_.data();
  uint64_t word_before = 0, single_before = 0;
  for (size_t base = 0; base <= size; base += 64) {
    uint64_t word = 0, visible = 0, capitals = 0;
    for (int i = 0; i < 64; i += 16) {
      Bytes bytes = load_bytes(text + base + i);
      if constexpr (Mode == TokenMode::unicode) {
        const auto is_capital = Bytes(Bytes(bytes - 'A') < 26);
        capitals |= top_bits(is_capital) << i;
        bytes |= is_capital & 0x20;
        std::memcpy(text + base + i, &bytes, sizeof bytes);
        word |=
            top_bits(Bytes((Bytes(bytes - 'a') < 26) | (Bytes(bytes - '0') < 10) | (bytes == '_')) | bytes)
            << i;
        visible |= top_bits(Bytes(bytes - '!') < 94) << i;
      } else {
        word |= top_bits(~((Bytes(bytes - '\t') < 5) | (bytes == ' ') | (bytes == 0))) << i;
      }
    }
    capitals_ += count_bits(capitals);
    const uint64_t single = visible & ~word, follows_word = word << 1 | word_before;
    starts = append_positions((word & ~follows_word) | single, uint32_t(base), starts);
    ends = append_positions((follows_word & ~word) | single << 1 | single_before, uint32_t(base), ends);
    word_before = word >> 63;
    single_before = single >> 63;
  }
  return starts - starts_.data();
}

// Applies NFC and lower case, turns other spaces into ' ', and puts spaces around characters that stand
// alone.
size_t Tokenizer::rewrite(std::string_view text) {
  using namespace unicode;
  // The worst growth is a bad byte, which becomes a space and a replacement character.
  if (text_.size() < 4 * text.size() + kPadding) text_.resize(4 * text.size() + kPadding);
  origins_.clear();
  const uint8_t* const table = properties();
  const char *const begin = text.data(), *const end = begin + text.size();
  char* out = text_.data();
  bool after_single = false;

  const auto emit = [&](char32_t c) {
    const uint8_t kind = table[c] & kKindBits;
    if (kind == kIgnored) return;
    if (kind == kSingle || kind == kSpace || (kind == kWord && after_single)) *out++ = ' ';
    if (kind != kMark) after_single = kind == kSingle;
    if (kind == kSingle) has_unspaced_letters_ |= is_unspaced_letter(c);
    capitals_ += table[c] & kFolds && c != U'ς' && c != U'’';
    if (kind != kSpace) out = encode(table[c] & kFolds ? fold(c) : c, out);
  };

  for (const char* at = begin; at < end;) {
    if (!after_single && uint8_t(*at) < 0x80) {
      // The last character of an ASCII run may take an accent, so it goes the slow way.
      const size_t run = skip_ascii(at, end) - at - 1;
      std::memcpy(out, at, run);
      for (auto i = uint32_t(at - begin); keep_spans_ && i < at - begin + run; ++i)
        origins_.push_back({i, i + 1});
      out += run;
      at += run;
    }
    const char* const first = at;
    const char32_t c = decode(at, end);
    cluster_.clear();
    // Characters that can join the one before start at U+0300, whose first byte is 0xCC.
    while (at < end && uint8_t(*at) >= 0xCC) {
      const char* after = at;
      const char32_t next = decode(after, end);
      if (!(table[next] & kJoinsPrevious)) break;
      cluster_.push_back(next);
      at = after;
    }
    if (cluster_.empty() && !(table[c] & kNormalises)) {
      emit(c);
    } else {
      cluster_.insert(cluster_.begin(), c);
      to_nfc(cluster_);
      for (const char32_t normal : cluster_) emit(normal);
    }
    if (keep_spans_) origins_.resize(out - text_.data(), {uint32_t(first - begin), uint32_t(at - begin)});
  }
  return out - text_.data();
}

std::vector<int64_t> blocks_of(const Texts& texts, int64_t bytes) {
  constexpr int64_t kCostOfAText = 32;
  std::vector<int64_t> bounds{0};
  int64_t filled = 0;
  for (size_t i = 0; i < texts.size(); ++i) {
    filled += int64_t(texts[i].size()) + kCostOfAText;
    if (filled >= bytes || i + 1 == texts.size()) {
      bounds.push_back(int64_t(i) + 1);
      filled = 0;
    }
  }
  return bounds;
}

}  // namespace pyaan
