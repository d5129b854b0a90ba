// What the choice of features needs to know of a corpus. Outliers and repeated texts do not sway it.
#pragma once

#include <cstdint>

#include "scbow/corpus.h"

namespace pyaan {

struct Profile {
  int64_t usual_length;   // The median of the distinct texts' tokens.
  double distinct_share;  // Of the texts.
  double new_share;       // Of a further text's bytes: those in words that the corpus lacks.
};

// From a sample of bounded size.
Profile profile_of(const Corpus& corpus);

}  // namespace pyaan
