// Splits one text at a time into tokens. It owns its scratch space, so use one per thread.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace pyaan {

using Texts = std::vector<std::string_view>;

enum class TokenMode {
  // NFC and lower case. A token is a run of letters, digits, marks and underscores, or any one other
  // character, which keeps its marks unless it is ASCII. Scripts written without spaces give a token per
  // character.
  unicode,
  // fastText's: raw bytes between ASCII white space or NUL.
  whitespace,
};

struct ByteSpan {
  uint32_t begin, end;
};

class Tokenizer {
 public:
  static constexpr size_t kMaxTextBytes = 256 << 20;

  // Keeping spans slows down texts that are not ASCII.
  explicit Tokenizer(TokenMode mode = TokenMode::unicode, bool keep_spans = false)
      : mode_(mode), keep_spans_(keep_spans) {}

  // Returns the number of tokens, which stay valid until the next call. Any bytes are accepted.
  int64_t split(std::string_view text);

  // At least 8 readable bytes follow each token, which Vocabulary relies on.
  std::string_view token(int64_t i) const {
    return {text_.data() + starts_[i], size_t(ends_[i] - starts_[i])};
  }

  // Of the last text, in unicode mode: the capital letters that it lowered, and whether there was a letter
  // for which is_unspaced_letter() holds.
  int64_t capitals() const { return capitals_; }
  bool has_unspaced_letters() const { return has_unspaced_letters_; }

  // Where the token stands in the original text. Needs keep_spans.
  ByteSpan span(int64_t i) const {
    if (!rewritten_) return {starts_[i], ends_[i]};
    return {origins_[starts_[i]].begin, origins_[ends_[i] - 1].end};
  }

 private:
  size_t rewrite(std::string_view text);
  template <TokenMode Mode>
  int64_t find_tokens(size_t size);

  TokenMode mode_;
  bool keep_spans_, rewritten_ = false, has_unspaced_letters_ = false;
  int64_t capitals_ = 0;
  std::string text_;
  std::vector<uint32_t> starts_, ends_;
  std::vector<ByteSpan> origins_;  // One per byte of text_.
  std::u32string cluster_;
};

// Cuts texts into runs of about `bytes` each, as units of parallel work. Returns n + 1 boundaries.
std::vector<int64_t> blocks_of(const Texts& texts, int64_t bytes);

}  // namespace pyaan
