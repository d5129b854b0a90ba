#include "aan/sentences.h"

#include <algorithm>
#include <array>

#include "aan/paragraphs.h"
#include "text/unicode.h"

namespace pyaan {
namespace {

constexpr std::string_view kAbbreviations[] = {"approx", "cf", "dr", "fig", "mr", "mrs", "prof", "st", "vs"};
constexpr std::string_view kAbbreviationsSinceFormat2[] = {
    "abd",  "abn",  "abnl",   "appr", "assoc", "bilat", "ca",    "cont",  "dept", "diff", "dx",   "esp",
    "evid", "excl", "hx",     "incl", "inf",   "lat",   "lt",    "ms",    "prev", "prox", "pulm", "resp",
    "rt",   "sig",  "signif", "sp",   "spp",   "staph", "strep", "subsp", "sup",  "susp", "var",  "viz"};
// A letter after one of these is a name of its own, and no initial.
constexpr std::string_view kLettered[] = {"class", "grade", "group", "hep",  "hepatitis", "influenza",
                                          "part",  "plan",  "stage", "type", "vit",       "vitamin"};

// "But" in other languages, less the words that also mean something else, such as "ma", "men" and "ale".
constexpr std::string_view kButSinceFormat3[] = {
    "aber",   "sondern", "maar", "mais",   "pero",  "però",   "porém",  "mutta",  "lecz",
    "fakat",  "ancak",   "tapi", "tetapi", "namun", "ngunit", "lakini", "nhưng",  "но",
    "однако", "але",     "αλλά", "لكن",    "ولكن",  "אבל",    "लेकिन",   "하지만", "그러나"};

enum class Role { word, stop, pause, closer, quote };

Role role_of(std::string_view token) {
  const char* at = token.data();
  switch (unicode::decode(at, at + token.size())) {
    case U'.':
    case U'!':
    case U'?':
    case U'…':
    case U'。':
    case U'．':
    case U'！':
    case U'？':
    case U'।':
    case U'॥':
    case U'։':
    case U'።':
    case 0x061F:  // Arabic question mark
    case 0x06D4:  // Urdu full stop
      return Role::stop;
    case U',':
    case U';':
    case U'，':
    case U'；':
    case U'、':
    case 0x060C:  // Arabic comma
    case 0x061B:  // Arabic semicolon
      return Role::pause;
    case U')':
    case U']':
    case U'”':
    case U'’':
    case U'）':
    case U'」':
    case U'』':
      return Role::closer;
    case U'"':
    case U'\'':
      return Role::quote;
    default:
      return Role::word;
  }
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(std::string_view token) { return token.size() == 1 && is_lower(token[0]); }
bool touch(std::string_view first, std::string_view second) {
  return first.data() + first.size() == second.data();
}

template <size_t Count>
bool is_among(std::string_view word, const std::string_view (&words)[Count]) {
  return std::find(words, words + Count, word) != words + Count;
}

bool is_but(std::string_view word, int format) {
  const auto sketch = [](std::string_view w) { return uint8_t(w.front() * 7 + w.back() * 31 + w.size()); };
  static const auto possible = [&] {  // It spares most words the search.
    std::array<bool, 256> table{};
    for (const std::string_view but : kButSinceFormat3) table[sketch(but)] = true;
    return table;
  }();
  return word == "but" || (format > 2 && possible[sketch(word)] && is_among(word, kButSinceFormat3));
}

// Whether token `i`, before a full stop, is like the K of "K. pneumoniae", and not the end of "can't" or "30
// g".
bool is_initial(const Tokenizer& tokenizer, int64_t i) {
  const std::string_view letter = tokenizer.token(i);
  if (!is_letter(letter) || letter == "i" || !is_lower(tokenizer.token(i + 2)[0])) return false;
  if (i == 0) return true;
  const std::string_view before = tokenizer.token(i - 1);
  if (touch(before, letter)) return before == "(";
  return !is_digit(before.back()) &&
         (before == "and" ? i < 2 || !is_letter(tokenizer.token(i - 2)) : !is_among(before, kLettered));
}

// Whether the mark at `i` belongs to a number ("3.5", "1,000") or an abbreviation ("Dr.", "e.g.").
bool is_inside_word(const Tokenizer& tokenizer, int64_t i, int64_t count, int format) {
  if (i == 0 || i + 1 == count) return false;
  const std::string_view before = tokenizer.token(i - 1), mark = tokenizer.token(i);
  const std::string_view after = tokenizer.token(i + 1);
  if (is_digit(before.back()) && is_digit(after[0])) return touch(mark, after);
  if (mark != ".") return false;
  if (format > 1 && (is_initial(tokenizer, i - 1) || is_among(before, kAbbreviationsSinceFormat2)))
    return true;
  if (is_letter(before)) {
    const bool opens = is_letter(after) && i + 2 < count && tokenizer.token(i + 2) == ".";
    return opens || (i >= 3 && tokenizer.token(i - 2) == "." && is_letter(tokenizer.token(i - 3)));
  }
  return is_among(before, kAbbreviations);
}

}  // namespace

bool is_punctuation(std::string_view token) { return role_of(token) != Role::word; }

void append_sentence_ends(const Tokenizer& tokenizer, int64_t count, const ReadingRules& rules, int64_t base,
                          std::vector<int64_t>& ends) {
  bool ending = false;  // Further punctuation still joins the sentence; the next word starts another.
  for (int64_t i = 0; i < count; ++i) {
    const std::string_view token = tokenizer.token(i);
    const Role role = is_lower(token[0]) ? Role::word : role_of(token);
    if (role == Role::stop || role == Role::pause) {
      ending |= (role == Role::stop || rules.clauses) && !is_inside_word(tokenizer, i, count, rules.format);
      continue;
    }
    if (i == 0 || role == Role::closer || (role == Role::quote && touch(tokenizer.token(i - 1), token))) {
      continue;
    }
    if (ending || (rules.clauses && is_but(token, rules.format))) ends.push_back(base + i);
    ending = false;
  }
  if (count > 0) ends.push_back(base + count);
}

}  // namespace pyaan
