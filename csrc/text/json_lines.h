// Finds the fields of JSON Lines without building the records.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/vocabulary.h"

namespace pyaan {

struct JsonField {
  int64_t record;
  int32_t key, depth;
  std::string_view value;  // As it is written.
};

struct JsonSpan {
  int64_t start, end;  // The whole line, with its end.
  int64_t line;        // From 0.
};

struct JsonRecords {
  std::vector<JsonSpan> records, bad_lines;
  std::vector<JsonField> fields;
  Vocabulary keys;

  // Each record's value, which is empty if it has none. The outermost wins, and of those the last.
  std::vector<std::string_view> values(int32_t key) const;
};

// Every line is checked, by the grammar of Python's json with strict=False. It must be blank or hold one
// object. With a `bare_key` it may hold several values, and a string or null is a record with that one field.
// An object's own fields are listed too, as "outer.inner", where that leads to one of `paths`.
JsonRecords scan_json_lines(std::string_view data, char line_end, const std::vector<std::string>& paths,
                            const std::optional<std::string>& bare_key);

// Spells out what lies between the quotes of a checked string, and returns the end of the result, which is
// no longer. Half a surrogate pair becomes '?'.
char* unescape_json(std::string_view string, char* out);

}  // namespace pyaan
