#include "text/json_lines.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <string>
#include <utility>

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
  Scanner(std::string_view line, std::string_view name)
      : start_(line.data()), at_(start_), end_(start_ + line.size()), name_(name) {}

  JsonField line() {
    take("\xEF\xBB\xBF");
    skip_spaces();
    if (at_ == end_) return {JsonField::kBlank};
    JsonField field;
    if (!object(0, &field, 0)) return {};
    skip_spaces();
    return at_ == end_ ? field : JsonField{};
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
    if (*at_ == '{') return object(depth, nullptr, 0);
    if (!take("[")) return take("true") || take("false") || take("null") || take("NaN") || number();
    if (take_mark("]")) return true;
    do {
      if (!value(depth + 1)) return false;
    } while (take_mark(","));
    return take("]");
  }

  // With a `field` to fill in, it looks for the part of the name that follows the `used` bytes.
  bool object(int depth, JsonField* field, size_t used) {
    if (!take("{") || depth > kDeepest) return false;
    const std::string_view rest = name_.substr(used);
    JsonField best;
    size_t best_size = 0;
    if (!take_mark("}")) {
      do {
        skip_spaces();
        const char* quote = at_;
        if (!string()) return false;
        const std::string_view key = field ? spelt({quote + 1, size_t(at_ - quote - 2)}) : "";
        const size_t size = key.size();
        const bool leads = field && rest.substr(0, size) == key;
        if (!take_mark(":")) return false;
        skip_spaces();
        JsonField found;
        if (leads && size + 1 < rest.size() && rest[size] == '.' && at_ < end_ && *at_ == '{') {
          if (!object(depth + 1, &found, used + size + 1)) return false;
        } else {
          const int64_t begin = at_ - start_;
          if (!value(depth + 1)) return false;
          if (leads && size == rest.size()) found = {JsonField::kFound, begin, at_ - start_};
        }
        if (leads &&
            (size == best_size || std::pair(-found.state, size) > std::pair(-best.state, best_size))) {
          best = found;
          best_size = size;
        }
      } while (take_mark(","));
      if (!take("}")) return false;
    }
    const int64_t brace = at_ - 1 - start_;
    if (best.state == JsonField::kNoObject) best = {JsonField::kMissing, brace, brace, int64_t(used)};
    if (field) *field = best;
    return true;
  }

  std::string_view spelt(std::string_view key) {
    if (std::find(key.begin(), key.end(), '\\') == key.end()) return key;
    scratch_.resize(key.size());
    return {scratch_.data(), size_t(unescape_json(key, scratch_.data()) - scratch_.data())};
  }

  const char *start_, *at_, *end_;
  std::string_view name_;
  std::string scratch_;
};

}  // namespace

JsonField find_json_field(std::string_view line, std::string_view name) { return Scanner(line, name).line(); }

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
