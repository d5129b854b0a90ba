// fastText's format: one text a line, and any word that starts with a prefix is one of its labels.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "text/vocabulary.h"

namespace pyaan {

struct Lines {
  std::vector<int64_t> starts, ends;      // [lines]: where each text lies in the buffer.
  std::vector<int64_t> label_offsets{0};  // [lines + 1]
  std::vector<int32_t> label_ids;
  Vocabulary labels;  // Without the prefix.
};

// A blank line is an empty text. An empty prefix means that there are no labels.
// Where a label stands inside a line, the rest of the line moves up over it, so `bytes` changes.
Lines scan_lines(char* bytes, int64_t size, std::string_view label_prefix, char line_end);

}  // namespace pyaan
