// Finds one field in a line of JSON without building the record.
#pragma once

#include <cstdint>
#include <string_view>

namespace pyaan {

struct JsonField {
  enum State : uint8_t { kFound, kMissing, kBlank, kNoObject };
  State state = kNoObject;
  // The value's bytes. For a missing field, both are the closing brace of the object that should hold it,
  // where its key would be the name from `key` on.
  int64_t begin = 0, end = 0, key = 0;
};

// The whole line is checked, by the grammar of Python's json with strict=False. The dots in `name` may lead
// into objects; the longest key wins, and of equal keys the last.
JsonField find_json_field(std::string_view line, std::string_view name);

// Spells out what lies between the quotes of a checked string, and returns the end of the result, which is
// no longer. Half a surrogate pair becomes '?'.
char* unescape_json(std::string_view string, char* out);

}  // namespace pyaan
