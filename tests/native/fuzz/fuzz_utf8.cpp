// The survey's automaton against the tokenizer's decoder, which was written independently.
#include <algorithm>

#include "fuzz.h"
#include "text/unicode.h"
#include "text/utf8_survey.h"

void fuzz(std::string_view input) {
  pyaan::Utf8Survey expected;
  for (const char *at = input.data(), *end = at + input.size(); at < end;) {
    const char* start = at;
    if (pyaan::unicode::decode(at, end) < 0x80) continue;
    if (at - start > 1) {
      ++expected.multibyte;
    } else if (expected.invalid++ == 0) {
      expected.first_invalid = start - input.data();
    }
  }
  const pyaan::Utf8Survey survey = pyaan::survey_utf8(input);
  REQUIRE(survey.lines == std::count(input.begin(), input.end(), '\n'));
  REQUIRE(survey.multibyte == expected.multibyte);
  REQUIRE(survey.invalid == expected.invalid);
  REQUIRE(survey.first_invalid == expected.first_invalid);
}
