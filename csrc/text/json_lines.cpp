#include "text/json_lines.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <string>

#include "text/unicode.h"

namespace pyaan {
namespace {

constexpr int kDeepest = 200;

constexpr std::array<int8_t, 256> kHexDigits = [] {
  std::array<int8_t, 256> values{};
  for (int c = 0; c < 256; ++c) {
    const int lower = c | 0x20;
    values[c] = int8_t(c >= '0' && c <= '9' ? c - '0' : lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1);
  }
  return values;
}();

// Of the "\uXXXX" at `at`, or negative.
int32_t code_unit(const char* at, const char* end) {
  if (end - at < 6 || at[0] != '\\' || at[1] != 'u') return -1;
  const auto digit = [&](int i) { return int32_t(kHexDigits[uint8_t(at[i])]); };
  return digit(2) * 4096 | digit(3) * 256 | digit(4) * 16 | digit(5);
}

// What a backslash and this letter stand for, or 0.
char escaped(char letter) {
  switch (letter) {
    case '"':
    case '\\':
    case '/':
      return letter;
    case 'b':
      return '\b';
    case 'f':
      return '\f';
    case 'n':
      return '\n';
    case 'r':
      return '\r';
    case 't':
      return '\t';
    default:
      return 0;
  }
}

// In many scripts nearly every character is an escape, so the next few bytes are tried first.
const char* find_backslash(const char* at, const char* end) {
  for (const char* near = at + std::min<int64_t>(end - at, 2); at < near; ++at) {
    if (*at == '\\') return at;
  }
  const void* found = std::memchr(at, '\\', size_t(end - at));
  return found ? static_cast<const char*>(found) : end;
}

// Each step returns whether the text fits the grammar.
class Scanner {
 public:
  Scanner(const std::vector<std::string>& paths, const std::optional<std::string>& bare_key,
          JsonRecords& found)
      : paths_(paths), bare_key_(bare_key), found_(found) {}

  bool line(std::string_view text, JsonSpan span) {
    at_ = text.data();
    end_ = at_ + text.size();
    for (int count = 0;; ++count) {
      skip_spaces();
      take("\xEF\xBB\xBF");  // Files joined by `cat`.
      skip_spaces();
      if (at_ == end_) return true;
      if ((count && !bare_key_) || !record()) return false;
      found_.records.push_back(span);
      if (bare_key_) take_mark(",");
    }
  }

 private:
  void skip_spaces() {
    while (at_ < end_ && (*at_ == ' ' || *at_ == '\n' || *at_ == '\r' || *at_ == '\t')) ++at_;
  }

  bool take(std::string_view word) {
    const bool there = size_t(end_ - at_) >= word.size() && std::equal(word.begin(), word.end(), at_);
    if (there) at_ += word.size();
    return there;
  }

  bool take_mark(std::string_view mark) {
    skip_spaces();
    return take(mark);
  }

  bool digits() {
    const char* first = at_;
    while (at_ < end_ && *at_ >= '0' && *at_ <= '9') ++at_;
    return at_ > first;
  }

  bool number() {
    take("-");
    if (take("Infinity")) return true;
    if (!(take("0") || digits()) || (take(".") && !digits())) return false;
    if (!take("e") && !take("E")) return true;
    if (!take("+")) take("-");
    return digits();
  }

  bool string() {
    if (!take("\"")) return false;
    while (const auto* quote = static_cast<const char*>(std::memchr(at_, '"', size_t(end_ - at_)))) {
      while (at_ <= quote) {
        at_ = find_backslash(at_, quote);
        if (at_ == quote) return take("\"");
        const int size = code_unit(at_, end_) >= 0 ? 6 : escaped(at_[1]) ? 2 : 0;
        if (!size) return false;
        at_ += size;
      }
    }
    return false;
  }

  bool value(int depth) {
    skip_spaces();
    if (at_ == end_ || depth > kDeepest) return false;
    if (*at_ == '"') return string();
    if (*at_ == '{') return object(depth, false);
    if (!take("[")) return take("true") || take("false") || take("null") || take("NaN") || number();
    if (take_mark("]")) return true;
    do {
      if (!value(depth + 1)) return false;
    } while (take_mark(","));
    return take("]");
  }

  bool record() {
    path_.clear();
    if (*at_ == '{') return object(0, true);
    const char* begin = at_;
    if (!bare_key_ || !(take("null") || string())) return false;
    note(found_.keys.add(*bare_key_), 0, begin);
    return true;
  }

  // If its fields are `listed`, `path_` holds what goes before their keys.
  bool object(int depth, bool listed) {
    if (!take("{")) return false;
    if (take_mark("}")) return true;
    const size_t outer = path_.size();
    do {
      skip_spaces();
      const char* quote = at_;
      if (!string()) return false;
      const std::string_view key(quote + 1, size_t(at_ - quote - 2));
      if (!take_mark(":") || !(listed ? field(key, depth, outer) : value(depth + 1))) return false;
    } while (take_mark(","));
    return take("}");
  }

  bool field(std::string_view key, int depth, size_t outer) {
    path_.resize(outer + key.size());
    path_.resize(size_t(unescape_json(key, path_.data() + outer) - path_.data()));
    const int32_t id = found_.keys.add(path_);
    skip_spaces();
    const char* begin = at_;
    const bool leads = at_ < end_ && *at_ == '{' && depth < kDeepest && starts_a_path(path_ += '.');
    if (!(leads ? object(depth + 1, true) : value(depth + 1))) return false;
    note(id, depth, begin);
    return true;
  }

  bool starts_a_path(const std::string& start) const {
    return std::any_of(paths_.begin(), paths_.end(),
                       [&](const std::string& path) { return path.compare(0, start.size(), start) == 0; });
  }

  void note(int32_t key, int depth, const char* begin) {
    found_.fields.push_back({int64_t(found_.records.size()), key, depth, {begin, size_t(at_ - begin)}});
  }

  const std::vector<std::string>& paths_;
  const std::optional<std::string>& bare_key_;
  JsonRecords& found_;
  const char *at_ = nullptr, *end_ = nullptr;
  std::string path_;
};

}  // namespace

JsonRecords scan_json_lines(std::string_view data, char line_end, const std::vector<std::string>& paths,
                            const std::optional<std::string>& bare_key) {
  JsonRecords found;
  Scanner scanner(paths, bare_key, found);
  for (int64_t start = 0, end, line = 0; start < int64_t(data.size()); start = end, ++line) {
    end = int64_t(std::min(data.find(line_end, start), data.size() - 1)) + 1;
    const size_t records = found.records.size(), fields = found.fields.size();
    if (scanner.line(data.substr(start, end - start), {start, end, line})) continue;
    found.records.resize(records);
    found.fields.resize(fields);
    found.bad_lines.push_back({start, end, line});
  }
  return found;
}

std::vector<std::string_view> JsonRecords::values(int32_t key) const {
  std::vector<std::string_view> found(records.size(), "");
  const JsonField* best = nullptr;
  for (const JsonField& field : fields) {
    if (field.key != key || (best && best->record == field.record && best->depth < field.depth)) continue;
    best = &field;
    found[field.record] = field.value;
  }
  return found;
}

char* unescape_json(std::string_view string, char* out) {
  for (const char *at = string.data(), *end = at + string.size();;) {
    const char* backslash = find_backslash(at, end);
    out = std::copy(at, backslash, out);
    if (backslash == end) return out;
    int32_t c = code_unit(backslash, end);
    at = backslash + (c < 0 ? 2 : 6);
    if (c < 0) {
      c = escaped(backslash[1]);
    } else if (const int32_t low = c >> 10 == 0x36 ? code_unit(at, end) : -1; low >> 10 == 0x37) {
      c = 0x10000 + ((c & 0x3FF) << 10 | (low & 0x3FF));
      at += 6;
    } else if (c >> 11 == 0x1B) {
      c = '?';
    }
    out = unicode::encode(char32_t(c), out);
  }
}

}  // namespace pyaan
