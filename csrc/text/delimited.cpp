#include "text/delimited.h"

#include <algorithm>

namespace pyaan {
namespace {

std::string_view trimmed(std::string_view text, std::string_view spaces = " \t\r\n") {
  text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
  return text.substr(0, text.find_last_not_of(spaces) + 1);
}

bool is_blank(std::string_view cell) {
  return std::all_of(cell.begin(), cell.end(), [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); });
}

class RowScanner {
 public:
  RowScanner(std::string_view data, Dialect& dialect, int64_t patience, char* scratch)
      : data_(data), dialect_(dialect), patience_(patience), out_(scratch) {}

  Rows scan() {
    for (Row::Fault fault; start_ < data_.size() && read_row(fault);) {
      const std::string_view text = data_.substr(start_, at_ - start_);
      if (!fault && dialect_.width && !is_blank_from(dialect_.width)) fault = Row::kTooLong;
      if (fault || is_data(text)) {
        found_.rows.push_back({int64_t(start_), int64_t(at_), found_.lines, first_cell_, count(), fault});
      } else {
        cells_.resize(first_cell_);
      }
      found_.lines += is_one_line() ? 1 : std::count(text.begin(), text.end(), dialect_.line_end);
      start_ = at_;
    }
    found_.end = int64_t(start_);
    return std::move(found_);
  }

 private:
  enum Quoting { kDoubled, kBackslash, kText };
  enum Outcome { kRead, kBroken, kOpen };

  // False if the row goes on beyond the data.
  bool read_row(Row::Fault& fault) {
    fault = Row::kNone;
    first_cell_ = int64_t(cells_.size());
    row_out_ = out_;
    first_end_ = end_of_line(start_);
    Outcome outcome = split(kDoubled);
    if (dialect_.free_column >= 0) {
      if (outcome != kRead || !is_one_line() || count() > dialect_.width) split_around_free_column();
      return true;
    }
    if (outcome == kOpen) return false;
    if (outcome == kRead && (fits() || !has_escaped_quote())) {
      if (is_one_line() || !are_separate_rows()) return true;
      if (!dialect_.has_bare_quotes) return fault = Row::kJoined, true;
    } else if (has_escaped_quote()) {
      if ((outcome = split(kBackslash)) == kOpen) return false;
      if (outcome == kRead && fits()) return true;
    }
    split(kText);
    if (!fits()) fault = Row::kBrokenQuotes;
    dialect_.has_bare_quotes |= !fault;
    return true;
  }

  // Reads the row at `start_` afresh, and leaves `at_` where it stopped.
  Outcome split(Quoting quoting) {
    cells_.resize(first_cell_);
    out_ = row_out_;
    at_ = start_ + (is_next(start_, "\xEF\xBB\xBF") ? 3 : 0);  // Files joined by `cat`.
    for (size_t end = first_end_;; at_ += dialect_.delimiter.size()) {
      if (dialect_.padded) skip_spaces(end);
      if (quoting != kText && at_ < end && data_[at_] == '"') {
        if (!quoted_cell(quoting)) return int64_t(data_.size() - start_) <= patience_ ? kOpen : kBroken;
        if (at_ > end) end = end_of_line(at_);
        if (dialect_.delimiter != " ") skip_spaces(end);
      } else {
        bare_cell(end);
      }
      if (at_ < end && !dialect_.delimiter.empty() && is_next(at_, dialect_.delimiter)) continue;
      if (!is_blank(data_.substr(at_, end - at_))) return kBroken;
      at_ = std::min(end + 1, data_.size());
      return kRead;
    }
  }

  void bare_cell(size_t end) {
    const std::string_view rest = data_.substr(at_, end - at_);
    const size_t size = dialect_.delimiter.empty() ? rest.npos : rest.find(dialect_.delimiter);
    std::string_view cell = rest.substr(0, size);
    at_ += cell.size();
    while (size == rest.npos && !cell.empty() && (cell.back() == '\r' || cell.back() == '\n')) {
      cell.remove_suffix(1);
    }
    if (dialect_.padded) cell = trimmed(cell, " ");
    const bool is_missing = dialect_.quotes_strings && (cell == "NA" || cell == "NULL" || cell == "\\N");
    cells_.push_back(cell.substr(0, is_missing ? 0 : cell.npos));
  }

  // False if it is never closed. Only a cell with an escape is copied.
  bool quoted_cell(Quoting quoting) {
    const char* copy = out_;
    for (size_t from = ++at_;;) {
      const size_t mark = quoting == kBackslash ? data_.find_first_of("\"\\", at_) : data_.find('"', at_);
      if (mark == data_.npos) return at_ = data_.size(), false;
      const std::string_view piece = data_.substr(from, mark - from);
      at_ = mark + 1;
      if (is_next(at_, "\"") || (data_[mark] == '\\' && is_next(at_, "\\"))) {
        out_ = std::copy(piece.begin(), piece.end(), out_);
        *out_++ = data_[at_];
        from = ++at_;
      } else if (data_[mark] == '"') {
        if (copy != out_) out_ = std::copy(piece.begin(), piece.end(), out_);
        cells_.push_back(copy == out_ ? piece : std::string_view(copy, size_t(out_ - copy)));
        return true;
      }
    }
  }

  void split_around_free_column() {
    split(kText);
    while (count() > dialect_.width && cells_.back().empty()) cells_.pop_back();
    if (count() <= dialect_.width) return;
    const auto first = cells_.begin() + first_cell_ + dialect_.free_column;
    const auto last = first + (count() - dialect_.width);
    *first = {first->data(), size_t(last->data() + last->size() - first->data())};
    cells_.erase(first + 1, last + 1);
  }

  // TSV is often written without quoting, so two stray quotes can enclose whole rows.
  bool are_separate_rows() const {
    std::string_view text = data_.substr(start_, at_ - start_);
    if (dialect_.delimiter != "\t" || text.find("\"\"") != text.npos) return false;
    while (!text.empty()) {
      const std::string_view line = text.substr(0, text.find(dialect_.line_end)), filled = trimmed(line);
      if (std::count(filled.begin(), filled.end(), '\t') != dialect_.width - 1) return false;
      text.remove_prefix(std::min(line.size() + 1, text.size()));
    }
    return true;
  }

  // In a table of one column, "" is an empty text.
  bool is_data(std::string_view text) const {
    if (dialect_.width == 1) return !trimmed(text, "\r\n").empty();
    const std::vector<std::string>& header = dialect_.header;
    const auto is_same = [](const std::string& name, std::string_view cell) { return trimmed(cell) == name; };
    return !is_blank_from(0) &&
           !std::equal(header.begin(), header.end(), cells_.begin() + first_cell_, cells_.end(), is_same);
  }

  bool has_escaped_quote() const {
    return data_.substr(start_, std::max(at_, first_end_) - start_).find("\\\"") != data_.npos;
  }

  bool is_blank_from(int64_t column) const {
    return std::all_of(cells_.begin() + first_cell_ + std::min(column, count()), cells_.end(), is_blank);
  }

  bool fits() const {
    return !dialect_.width || (count() >= dialect_.width && is_blank_from(dialect_.width));
  }
  bool is_one_line() const { return at_ <= first_end_ + 1; }
  bool is_next(size_t at, std::string_view text) const { return data_.substr(at, text.size()) == text; }
  int64_t count() const { return int64_t(cells_.size()) - first_cell_; }
  size_t end_of_line(size_t at) const { return std::min(data_.find(dialect_.line_end, at), data_.size()); }

  void skip_spaces(size_t end) {
    while (at_ < end && data_[at_] == ' ') ++at_;
  }

  const std::string_view data_;
  Dialect& dialect_;
  const int64_t patience_;
  char *out_, *row_out_ = nullptr;
  Rows found_;
  std::vector<std::string_view>& cells_ = found_.cells;
  size_t start_ = 0, first_end_ = 0, at_ = 0;  // The row's start, the end of its first line, and the cursor.
  int64_t first_cell_ = 0;
};

}  // namespace

Rows scan_rows(std::string_view data, Dialect& dialect, int64_t patience, char* scratch) {
  return RowScanner(data, dialect, patience, scratch).scan();
}

}  // namespace pyaan
