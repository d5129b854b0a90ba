// Sentences must hold every token once, none may be empty, and keywords must match inside them.
#include <string>
#include <vector>

#include "aan/documents.h"
#include "fuzz.h"

using namespace pyaan;

void fuzz(std::string_view input) {
  const std::string first_line(input.substr(0, input.find('\n')));
  Tokenizer tokenizer;
  const int64_t tokens = tokenizer.split(input);
  int64_t sentences = 0;
  for (const bool clauses : {false, true}) {
    const ReadingRules rules{3, clauses, {{"b"}, {"a b"}, {"a"}, {"but"}, {"b a"}, {"."}, {}, {","}}};
    const AanLexicon lexicon({"a", "b", ".", ",", "but", "b*"}, {{"a", "a b*", "b ."}, {"but", first_line}},
                             rules);
    DocumentReader reader(lexicon, true);
    const Document document = reader.read(input);
    REQUIRE(document.end() - document.begin() == tokens);
    REQUIRE(int64_t(reader.spans().size()) == tokens);
    // Clauses only add ends, unless a negated list goes on past a stop, as in "no mass., edema".
    REQUIRE(document.sentences >= sentences || input.find(',') != input.npos);
    sentences = document.sentences;
    for (int64_t t = 0; t < tokens; ++t) {
      const ByteSpan span = reader.spans()[t];
      REQUIRE(span.begin < span.end && span.end <= input.size());
      REQUIRE(t == 0 || reader.spans()[t - 1].begin <= span.begin);
    }
    AspectMentions focus;
    const Document seen = focus.find(lexicon, document, 0);
    REQUIRE(seen.begin() == document.begin() && seen.end() == document.end() && seen.sentences >= sentences);
    std::vector<float> hits(seen.sentences * 2);
    focus.write_hits(2, hits.data());
    for (int64_t s = 0; s < seen.sentences; ++s) {
      REQUIRE(seen.bounds[s] < seen.bounds[s + 1]);
      const bool starts_here = hits[2 * s] == 1, may_run_on = s > 0 && focus.mention(s - 1) == kThisAspect;
      REQUIRE(focus.mention(s) == kThisAspect ? starts_here || may_run_on : !starts_here);
    }
  }
}
