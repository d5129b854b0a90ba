// Rows must follow one another to the end of the data, and hold no more than their own bytes.
#include <vector>

#include "fuzz.h"
#include "text/delimited.h"

void fuzz(std::string_view input) {
  using pyaan::Dialect;
  for (Dialect dialect :
       {Dialect{",", '\n', 0, {}, true}, Dialect{",", '\r', 2, {"a", "b"}, false, true},
        Dialect{"\t", '\n', 3, {}}, Dialect{"", '\n', 1, {}}, Dialect{" ", '\n', 3, {}, true, false, 1}}) {
    for (const int64_t patience : {0, 1 << 20}) {
      std::vector<char> scratch(input.size());
      const pyaan::Rows found = pyaan::scan_rows(input, dialect, patience, scratch.data());
      int64_t end = 0, cells = 0;
      for (const pyaan::Row& row : found.rows) {
        REQUIRE(end <= row.start && row.start < row.end && row.first_cell == cells && row.cells > 0);
        int64_t size = 0;
        for (int64_t i = 0; i < row.cells; ++i) size += int64_t(std::string(found.cells.at(cells++)).size());
        REQUIRE(size <= row.end - row.start);
        end = row.end;
      }
      REQUIRE(end <= found.end && (patience || found.end == int64_t(input.size())));
    }
  }
}
