// Where sentences and clauses end. These rules are part of the AAN's model format.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "text/tokenizer.h"

namespace pyaan {

// How a model reads text.
struct ReadingRules {
  int format;  // Of the model file that introduced them. Format 1 knows no wildcards, and fewer
               // abbreviations. Format 2 knows only the English "but", and cuts no clause between aspects.
  bool clauses;
  std::vector<std::vector<std::string>> negations;  // By Negations::Kind, or none.
};

bool is_punctuation(std::string_view token);

// Appends `base` plus the end of each sentence among the `count` tokens that the tokenizer holds. No sentence
// is empty. With `clauses`, they also end after commas and semicolons, and before "but".
void append_sentence_ends(const Tokenizer& tokenizer, int64_t count, const ReadingRules& rules, int64_t base,
                          std::vector<int64_t>& ends);

}  // namespace pyaan
