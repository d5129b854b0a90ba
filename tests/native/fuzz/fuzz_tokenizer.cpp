// Tokens must not depend on whether spans are kept, and spans must move forward inside the text.
#include "fuzz.h"
#include "text/tokenizer.h"
#include "text/unicode.h"
#include "text/vocabulary.h"

using namespace pyaan;

// A bad byte decodes as the replacement character, whose own spelling takes three.
static bool is_utf8(std::string_view bytes) {
  for (const char *at = bytes.data(), *end = at + bytes.size(); at < end;) {
    const char* start = at;
    if (unicode::decode(at, end) == unicode::kReplacement && at - start == 1) return false;
  }
  return true;
}

void fuzz(std::string_view input) {
  for (const TokenMode mode : {TokenMode::unicode, TokenMode::whitespace}) {
    Tokenizer plain(mode), spanning(mode, true);
    plain.split(input.substr(input.size() / 2));  // Leaves something in the scratch space.
    const int64_t count = plain.split(input);
    REQUIRE(spanning.split(input) == count);
    Vocabulary vocabulary;
    std::vector<int32_t> added(count), found(count);
    for (int64_t i = 0; i < count; ++i) {
      const std::string_view token = plain.token(i);
      const ByteSpan span = spanning.span(i);
      REQUIRE(!token.empty() && token == spanning.token(i));
      REQUIRE(span.begin < span.end && span.end <= input.size());
      REQUIRE(i == 0 || spanning.span(i - 1).begin <= span.begin);
      if (mode == TokenMode::whitespace) {
        REQUIRE(token == input.substr(span.begin, span.end - span.begin));
      } else {
        REQUIRE(is_utf8(token));
      }
      added[i] = vocabulary.add(token);
      REQUIRE(vocabulary.word(added[i]) == token);
    }
    vocabulary.find_all(plain, count, found.data());
    REQUIRE(found == added);
  }
}
