// CSV and TSV, as spreadsheets, programs and people write them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace pyaan {

struct Dialect {
  std::string delimiter;  // Empty for a table of one column.
  char line_end = '\n';
  int64_t width = 0;                // The number of cells in a row, or 0 if it is not yet known.
  std::vector<std::string> header;  // Rows that repeat it are left out.
  bool padded = false;              // Spaces beside a delimiter belong to no cell.
  bool quotes_strings = false;      // So a bare NA, NULL or \N is a missing value.
  int64_t free_column = -1;         // This one, if any, may hold delimiters without quotes.
  bool has_bare_quotes = false;     // Set by the first row whose quotes turn out to be text.
};

struct Row {
  enum Fault : int64_t {
    kNone,
    kTooLong,
    kBrokenQuotes,
    kJoined,  // Read as one row, though each of its lines looks like a row.
  };
  int64_t start, end;  // With its line end.
  int64_t line;        // From 0.
  int64_t first_cell, cells;
  Fault fault;
};

struct Rows {
  std::vector<Row> rows;  // Without the blank ones.
  std::vector<std::string_view> cells;
  int64_t end = 0, lines = 0;  // Of all that was read. The rest is a row with an open quote.
};

// Quoting is that of RFC 4180. A row that breaks it is read with \" for a quote, or else with its quotes as
// text, if that gives the table's width. A quote that is still open after `patience` bytes breaks it too.
// The cells point into `data`, or into `scratch`, which must be as large.
Rows scan_rows(std::string_view data, Dialect& dialect, int64_t patience, char* scratch);

}  // namespace pyaan
