// A field's place must lie within its line, and a string that passed must be safe to spell out.
#include <vector>

#include "fuzz.h"
#include "text/json_lines.h"

void fuzz(std::string_view input) {
  using pyaan::JsonField;
  for (const std::string_view name : {"a", "a.b.c", ""}) {
    const JsonField field = pyaan::find_json_field(input, name);
    REQUIRE(0 <= field.begin && field.begin <= field.end && field.end <= int64_t(input.size()));
    if (field.state == JsonField::kMissing)
      REQUIRE(input[field.begin] == '}' && field.key <= int64_t(name.size()));
    if (field.state != JsonField::kFound || input[field.begin] != '"') continue;
    const std::string_view string = input.substr(field.begin + 1, field.end - field.begin - 2);
    std::vector<char> out(string.size());
    REQUIRE(pyaan::unescape_json(string, out.data()) <= out.data() + out.size());
  }
}
