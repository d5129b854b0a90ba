// Where a clause passes from one aspect to another with no comma. The rules are part of the model format.
#pragma once

#include <cstdint>
#include <vector>

#include "aan/negations.h"

namespace pyaan {

struct KeywordMatch {
  int32_t aspect;
  int64_t begin, end;
};

// A clause with several keywords. words[begin, end) leaves out the punctuation at its end.
struct SharedClause {
  const int32_t* words;
  int64_t begin, end;
  bool ends_in_keyword;
  const std::vector<Negations::Cue>& cues;

  static constexpr int64_t kNoCut = -1;
  // Where the words on `second` start, or kNoCut if the two keywords share their words.
  int64_t cut_between(const KeywordMatch& first, const KeywordMatch& second) const;
};

}  // namespace pyaan
