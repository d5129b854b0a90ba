// The character properties that the tokenizer needs, from pinned tables: they are part of the model format.
#pragma once

#include <cstdint>
#include <string>

namespace pyaan::unicode {

// The low bits of a character's properties.
enum Kind : uint8_t {
  kWord,     // Letters and digits, which run together.
  kSpace,    // Separators and controls.
  kSingle,   // A token by itself: punctuation, symbols, and letters of scripts written without spaces.
  kMark,     // Stays with the character before it.
  kIgnored,  // Invisible formatting, such as a soft hyphen.
};
constexpr uint8_t kKindBits = 7;
constexpr uint8_t kFolds = 8;           // fold() changes it.
constexpr uint8_t kNormalises = 16;     // NFC changes it even when it stands alone.
constexpr uint8_t kJoinsPrevious = 32;  // NFC may combine it with, or move it past, what comes before.

constexpr char32_t kReplacement = 0xFFFD;

// Indexed by code point.
const uint8_t* properties();

// Lower case, with one character out for each one in.
char32_t fold(char32_t c);

// Thai, Lao, Myanmar, Khmer and kana: a token each, but unlike a Han character far less than a word.
inline bool is_unspaced_letter(char32_t c) {
  return (0xE00 <= c && c < 0xF00) || (0x1000 <= c && c < 0x10A0) || (0x1780 <= c && c < 0x1800) ||
         (0x3040 <= c && c < 0x3100) || (0xFF66 <= c && c < 0xFFA0);
}

void to_nfc(std::u32string& characters);

// Reads one character and moves `at` past it. A byte that starts no valid sequence gives kReplacement.
inline char32_t decode(const char*& at, const char* end) {
  const auto lead = uint8_t(*at++);
  if (lead < 0x80) return lead;
  const int more = lead >= 0xF0 ? 3 : lead >= 0xE0 ? 2 : 1;
  if (lead < 0xC2 || lead > 0xF4 || end - at < more) return kReplacement;
  char32_t c = lead & (0x3F >> more);
  for (int i = 0; i < more; ++i) {
    if ((at[i] & 0xC0) != 0x80) return kReplacement;
    c = c << 6 | (at[i] & 0x3F);
  }
  if ((more == 2 && (c < 0x800 || c >> 11 == 0x1B)) || (more == 3 && (c < 0x10000 || c > 0x10FFFF))) {
    return kReplacement;
  }
  at += more;
  return c;
}

// Writes up to 4 bytes and returns their end.
inline char* encode(char32_t c, char* out) {
  if (c < 0x80) return *out = char(c), out + 1;
  const int more = c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;
  *out++ = char(0xFF80 >> more | c >> 6 * more);
  for (int i = more - 1; i >= 0; --i) *out++ = char(0x80 | (c >> 6 * i & 0x3F));
  return out;
}

}  // namespace pyaan::unicode
