#include "text/fasttext_lines.h"

#include <cstring>

namespace pyaan {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kWideSpaces[] = {"\xC2\xA0", "\xE3\x80\x80"};  // No-break and ideographic.

// fastText's separators.
bool is_space(char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r') || byte == '\0'; }

char* skip_spaces(char* position, const char* end) {
  while (position < end && is_space(*position)) ++position;
  return position;
}

char* end_of_word(char* position, const char* end) {
  // Eight bytes at a time while none is below '!'.
  constexpr uint64_t kOnes = 0x0101010101010101;
  for (uint64_t bytes; end - position >= 8; position += 8) {
    std::memcpy(&bytes, position, 8);
    if (const uint64_t low = (bytes - kOnes * '!') & ~bytes & kOnes * 0x80) {
      position += __builtin_ctzll(low) / 8;
      break;
    }
  }
  while (position < end && !is_space(*position)) ++position;
  return position;
}

char* find_byte(char* position, char* end, char byte) {
  void* found = std::memchr(position, byte, size_t(end - position));
  return found ? static_cast<char*>(found) : end;
}

bool starts_with(const char* position, const char* end, std::string_view prefix) {
  return size_t(end - position) >= prefix.size() && *position == prefix[0] &&
         std::memcmp(position, prefix.data(), prefix.size()) == 0;
}

// The first label at or after `word`, which is the start of a word; `end` if there is none.
char* find_label(char* word, char* end, std::string_view prefix) {
  if (starts_with(word, end, prefix)) return word;
  for (char* position = word; position < end;) {
    position = find_byte(position + 1, end, prefix[0]);
    if (is_space(position[-1]) && starts_with(position, end, prefix)) return position;
  }
  return end;
}

// A line that is all label has most likely been typed with other spaces. Returns where its text starts.
char* split_at_wide_space(std::string_view& label, char* label_start, char* end) {
  for (const std::string_view space : kWideSpaces) {
    if (const size_t size = label.find(space); size != label.npos) {
      label = label.substr(0, size);
      return label_start + size + space.size();
    }
  }
  return end;
}

// Records the labels of [start, end) and narrows the range to the text that is left.
void take_labels(char*& start, char*& end, std::string_view prefix, Lines& lines) {
  char* text_end = start;
  for (char* word = start; word < end;) {
    char* label = find_label(word, end, prefix);
    if (text_end == start) start = text_end = word;
    if (text_end != word) std::memmove(text_end, word, size_t(label - word));
    text_end += label - word;
    if (label == end) break;
    char* name = label + prefix.size();
    word = end_of_word(name, end);
    std::string_view value(name, size_t(word - name));
    word = skip_spaces(word, end);
    if (word == end && text_end == start) word = split_at_wide_space(value, name, end);
    lines.label_ids.push_back(lines.labels.add(value));
  }
  end = text_end;
}

}  // namespace

Lines scan_lines(char* bytes, int64_t size, std::string_view label_prefix, char line_end) {
  Lines lines;
  const size_t expected = size_t(size) / 64;  // Memory that is reserved but never touched costs nothing.
  for (auto* positions : {&lines.starts, &lines.ends, &lines.label_offsets}) positions->reserve(expected);
  lines.label_ids.reserve(expected);
  for (int64_t position = 0; position < size;) {
    char* start = bytes + position;
    char* end = find_byte(start, bytes + size, line_end);
    position = end - bytes + 1;
    if (starts_with(start, end, kByteOrderMark)) start += kByteOrderMark.size();  // Files joined by `cat`.
    start = skip_spaces(start, end);
    if (!label_prefix.empty()) take_labels(start, end, label_prefix, lines);
    while (end > start && is_space(end[-1])) --end;
    lines.starts.push_back(start - bytes);
    lines.ends.push_back(end - bytes);
    lines.label_offsets.push_back(int64_t(lines.label_ids.size()));
  }
  return lines;
}

}  // namespace pyaan
