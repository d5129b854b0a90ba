// Which line breaks end a sentence. These rules are part of the AAN's model format.
#pragma once

#include <string_view>

namespace pyaan {

inline bool is_lower(char c) { return c >= 'a' && c <= 'z'; }

// The length of the text's first paragraph, with its line break. A line break ends one, unless the text was
// wrapped there.
size_t paragraph_length(std::string_view text);

// The same in format 1, where a line was wrapped if it is long and the next starts in lower case.
size_t paragraph_length_in_format_1(std::string_view text);

}  // namespace pyaan
