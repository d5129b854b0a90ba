#include "aan/paragraphs.h"

#include <algorithm>
#include <string>

#include "text/unicode.h"

namespace pyaan {
namespace {

constexpr size_t kLongLineBytes = 50;
constexpr size_t kLeastWidth = 28, kMostWidth = 132;  // In characters.
constexpr size_t kStopWithinBytes = 300;
constexpr std::string_view kBlank = " \t\r";
// No sentence ends in one of these.
constexpr std::string_view kLeadOn[] = {"and", "any", "are", "for", "from", "is",   "nor",    "not",
                                        "of",  "or",  "the", "was", "were", "with", "without"};

std::string_view trimmed(std::string_view line) {
  line.remove_prefix(std::min(line.size(), line.find_first_not_of(kBlank)));
  return line.substr(0, line.find_last_not_of(kBlank) + 1);
}

std::string_view first_word(std::string_view line) { return line.substr(0, line.find_first_of(kBlank)); }

size_t characters(std::string_view text) {
  return std::count_if(text.begin(), text.end(), [](char c) { return (c & 0xC0) != 0x80; });
}

bool leads_on(std::string_view line) {
  std::string last(line.substr(line.find_last_of(kBlank) + 1));
  for (char& c : last) c = c >= 'A' && c <= 'Z' ? char(c + 'a' - 'A') : c;
  // "No" may also be an answer.
  const bool is_no = last == "no" && line.find_first_of(":?") == line.npos;
  return is_no || line.back() == ',' ||
         std::find(std::begin(kLeadOn), std::end(kLeadOn), last) != std::end(kLeadOn);
}

// A bullet, "2)", or a form's "Left margin: clear".
bool starts_an_item(std::string_view line) {
  const std::string_view word = first_word(line);
  if (word == "-" || word == "*" || word.substr(0, 3) == "•" || (word.size() > 1 && word[0] == '-'))
    return true;
  if (word.size() <= 3 && word.back() == ')' && word.find_first_not_of("0123456789") == word.size() - 1)
    return true;
  const size_t colon = line.find_first_of(":.,;");
  return colon != line.npos && line[colon] == ':' && (colon + 1 == line.size() || line[colon + 1] == ' ') &&
         std::count(line.begin(), line.begin() + colon, ' ') < 3;
}

bool starts_in_lower_case(std::string_view line) {
  const char* at = line.data();
  const char32_t first = unicode::decode(at, at + line.size());
  return first < 0x80 ? is_lower(char(first)) : first < 0x590 && unicode::fold(first) == first;
}

// `width` is that of the widest line so far, and `ahead` the text from the next line on.
bool was_wrapped(std::string_view line, std::string_view next, size_t width, std::string_view ahead) {
  if (line.empty() || next.empty() || starts_an_item(next)) return false;
  if (leads_on(line)) return true;
  const bool is_full = characters(line) + 1 + characters(first_word(next)) > std::max(width, kLeastWidth);
  if (starts_in_lower_case(next)) return is_full || line.size() >= kLongLineBytes;
  // Prose goes on to a full stop, where a list of one statement a line has none.
  return is_full && width <= kMostWidth &&
         ahead.substr(0, kStopWithinBytes).find_first_of(".!?") != ahead.npos;
}

}  // namespace

size_t paragraph_length(std::string_view text) {
  size_t width = 0;
  for (size_t start = 0, end = text.find('\n'); end != text.npos;) {
    const size_t next_end = text.find('\n', end + 1);
    const std::string_view line = trimmed(text.substr(start, end - start));
    const std::string_view next = trimmed(text.substr(end + 1, next_end - end - 1));
    width = std::max({width, characters(line), characters(next)});
    if (!was_wrapped(line, next, width, text.substr(end + 1))) return end + 1;
    start = end + 1, end = next_end;
  }
  return text.size();
}

size_t paragraph_length_in_format_1(std::string_view text) {
  for (size_t line = 0;;) {
    const size_t end = text.find('\n', line);
    if (end == text.npos) return text.size();
    const size_t next = text.find_first_not_of(" \t", end + 1);
    if (end - line < kLongLineBytes || next == text.npos || !is_lower(text[next])) return end + 1;
    line = end + 1;
  }
}

}  // namespace pyaan
