// A field must lie within its record's line, and a string that passed must be safe to spell out.
#include <vector>

#include "fuzz.h"
#include "text/json_lines.h"

void fuzz(std::string_view input) {
  for (const auto& bare_key : {std::optional<std::string>(), std::optional<std::string>("a")}) {
    const pyaan::JsonRecords found = pyaan::scan_json_lines(input, '\n', {"a.b.c", ""}, bare_key);
    for (const pyaan::JsonField& field : found.fields) {
      REQUIRE(field.record < int64_t(found.records.size()) && field.key < found.keys.size());
      const int64_t start = field.value.data() - input.data(), size = int64_t(field.value.size());
      const pyaan::JsonSpan line = found.records[field.record];
      REQUIRE(size > 0 && line.start <= start && start + size <= line.end);
      if (field.value[0] != '"') continue;
      std::vector<char> out(size - 2);
      REQUIRE(pyaan::unescape_json(field.value.substr(1, size - 2), out.data()) <= out.data() + out.size());
    }
  }
}
