// Where sentences and clauses end. These rules are part of the AAN's model format.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "text/tokenizer.h"

namespace pyaan {

// The length of the text's first paragraph, with its line break. A line break ends one, unless the line is
// long and the next starts in lower case, as in text that was wrapped to a width.
size_t paragraph_length(std::string_view text);

// Appends `base` plus the end of each sentence among the `count` tokens that the tokenizer holds. No sentence
// is empty. With `clauses`, they also end after commas and semicolons, and before "but".
void append_sentence_ends(const Tokenizer& tokenizer, int64_t count, bool clauses, int64_t base,
                          std::vector<int64_t>& ends);

}  // namespace pyaan
