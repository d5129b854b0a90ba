#include "text/unicode.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <vector>

namespace pyaan::unicode {
namespace {

using Pair = char32_t[2];
using Triple = char32_t[3];
#include "text/unicode_tables.inc"

// Hangul syllables compose by arithmetic.
constexpr char32_t kSyllable = 0xAC00, kInitial = 0x1100, kVowel = 0x1161, kFinal = 0x11A7;
constexpr char32_t kInitials = 19, kVowels = 21, kFinals = 28;

template <class Row, size_t N>
const char32_t* find(const Row (&table)[N], char32_t key) {
  const Row* row = std::partition_point(table, table + N, [&](const Row& r) { return r[0] < key; });
  return row != table + N && (*row)[0] == key ? *row : nullptr;
}

char32_t combining_class(char32_t c) {
  const char32_t* row = properties()[c] & kJoinsPrevious ? find(kCombiningClasses, c) : nullptr;
  return row ? row[1] : 0;
}

void decompose(char32_t c, std::u32string& out) {
  const char32_t* row = c < 0xC0 ? nullptr : find(kDecompositions, c);
  if (!row) return out.push_back(c);
  decompose(row[1], out);
  if (row[2]) decompose(row[2], out);
}

// 0 if the two do not compose.
char32_t compose(char32_t first, char32_t second) {
  if (first - kInitial < kInitials && second - kVowel < kVowels) {
    return kSyllable + ((first - kInitial) * kVowels + (second - kVowel)) * kFinals;
  }
  if (first - kSyllable < kInitials * kVowels * kFinals && (first - kSyllable) % kFinals == 0 &&
      second - kFinal - 1 < kFinals - 1) {
    return first + (second - kFinal);
  }
  const Triple* row =
      std::partition_point(std::begin(kCompositions), std::end(kCompositions),
                           [&](const Triple& r) { return r[0] < first || (r[0] == first && r[1] < second); });
  return row != std::end(kCompositions) && (*row)[0] == first && (*row)[1] == second ? (*row)[2] : 0;
}

}  // namespace

const uint8_t* properties() {
  // Never freed: a daemon thread may still be reading it while the process exits.
  static const auto& table = *new std::vector<uint8_t>([] {
    std::vector<uint8_t> filled;
    filled.reserve(0x110000);
    for (size_t run = 0; run < std::size(kPropertyRuns); ++run) {
      const char32_t end = run + 1 < std::size(kPropertyRuns) ? kPropertyRuns[run + 1][0] : 0x110000;
      filled.resize(end, uint8_t(kPropertyRuns[run][1]));
    }
    return filled;
  }());
  return table.data();
}

char32_t fold(char32_t c) {
  const char32_t* row = find(kFoldings, c);
  return row ? row[1] : c;
}

void to_nfc(std::u32string& characters) {
  // While they are sorted and composed, characters carry their combining class in the top byte.
  const size_t given = characters.size();
  for (size_t i = 0; i < given; ++i) decompose(characters[i], characters);
  characters.erase(0, given);
  for (char32_t& c : characters) c |= combining_class(c) << 24;
  const auto by_class = [](char32_t a, char32_t b) { return a >> 24 < b >> 24; };
  for (auto run = characters.begin(); run != characters.end();) {
    const auto next = std::find_if(run + 1, characters.end(), [](char32_t c) { return c >> 24 == 0; });
    if (!std::is_sorted(run, next, by_class)) std::stable_sort(run, next, by_class);
    run = next;
  }

  size_t kept = 0, starter = std::u32string::npos;
  char32_t previous_class = 0;
  for (const char32_t tagged : characters) {
    const char32_t c = tagged & 0xFFFFFF, its_class = tagged >> 24;
    const bool reaches =
        starter != std::u32string::npos && (starter + 1 == kept || previous_class < its_class);
    if (const char32_t composed = reaches ? compose(characters[starter], c) : 0) {
      characters[starter] = composed;
      continue;
    }
    if (its_class == 0) starter = kept;
    previous_class = its_class;
    characters[kept++] = c;
  }
  characters.resize(kept);
}

}  // namespace pyaan::unicode
