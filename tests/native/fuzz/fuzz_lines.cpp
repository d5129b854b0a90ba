// Every word of a line must come out once and in order, as a label or in the text.
#include <algorithm>
#include <vector>

#include "fuzz.h"
#include "text/fasttext_lines.h"

namespace {

using Words = std::vector<std::string_view>;

Words words_of(std::string_view text) {
  constexpr std::string_view kSpaces(" \t\v\f\r\0", 6);
  Words words;
  for (size_t start; (start = text.find_first_not_of(kSpaces)) != text.npos;) {
    words.push_back(text.substr(start, text.find_first_of(kSpaces, start) - start));
    text.remove_prefix(start + words.back().size());
  }
  return words;
}

void check(std::string_view input, std::string_view prefix) {
  std::vector<char> bytes(input.begin(), input.end());
  const pyaan::Lines lines = pyaan::scan_lines(bytes.data(), int64_t(bytes.size()), prefix, '\n');
  size_t row = 0;
  for (; !input.empty(); ++row) {
    std::string_view line = input.substr(0, input.find('\n'));
    input.remove_prefix(std::min(input.size(), line.size() + 1));
    REQUIRE(row < lines.starts.size());
    REQUIRE(0 <= lines.starts[row] && lines.starts[row] <= lines.ends[row]);
    REQUIRE(lines.ends[row] <= int64_t(bytes.size()));
    if (line.substr(0, 3) == "\xEF\xBB\xBF") line.remove_prefix(3);

    Words text, labels, found;
    for (const std::string_view word : words_of(line)) {
      const bool is_label = !prefix.empty() && word.substr(0, prefix.size()) == prefix;
      is_label ? labels.push_back(word.substr(prefix.size())) : text.push_back(word);
    }
    for (int64_t i = lines.label_offsets[row]; i < lines.label_offsets[row + 1]; ++i) {
      found.push_back(lines.labels.word(lines.label_ids[i]));
    }
    const bool may_split_at_wide_space = text.empty() && line.find_first_of("\xC2\xE3") != line.npos;
    if (may_split_at_wide_space) continue;
    REQUIRE(found == labels);
    REQUIRE(words_of({bytes.data() + lines.starts[row], size_t(lines.ends[row] - lines.starts[row])}) ==
            text);
  }
  REQUIRE(row == lines.starts.size());
}

}  // namespace

void fuzz(std::string_view input) {
  for (const std::string_view prefix : {"__label__", "#", ""}) check(input, prefix);
}
