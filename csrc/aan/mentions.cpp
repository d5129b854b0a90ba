#include "aan/mentions.h"

#include "aan/documents.h"

namespace pyaan {

void AspectMentions::find(const AanLexicon& lexicon, const Document& document, int32_t aspect, float* hits) {
  begin_ = document.begin();
  marked_.assign(document.end() - begin_, 0);
  mentions_.assign(document.sentences, aspect == kWholeText ? kThisAspect : kNoKeyword);
  assertion_status_ = kUnmentioned;
  if (aspect == kWholeText) return;

  int64_t sentence = 0, with_cues = -1;
  const auto note = [&](const Keywords::Keyword& keyword, int64_t position) {
    while (position >= document.bounds[sentence + 1]) ++sentence;
    if (hits) hits[sentence * lexicon.keywords.aspects() + keyword.aspect] = 1;
    if (keyword.aspect != aspect) {
      mentions_[sentence] = std::min(mentions_[sentence], kOtherAspects);
      return;
    }
    if (with_cues != sentence) {
      with_cues = sentence;
      lexicon.negations.find(document.words, document.bounds[sentence], document.bounds[sentence + 1], cues_);
    }
    const int64_t end = position + int64_t(keyword.words.size());
    const bool negated = Negations::negate(cues_, position, end);
    assertion_status_ = std::max(assertion_status_, negated ? kNegated : kAffirmed);
    std::fill(marked_.begin() + (position - begin_), marked_.begin() + (end - begin_), negated ? -1 : 1);
    // A phrase with a comma in it runs on into the next clause.
    for (int64_t s = sentence; document.bounds[s] < end; ++s) mentions_[s] = kThisAspect;
  };
  lexicon.keywords.for_each_match(document.words, begin_, document.end(), note);
}

}  // namespace pyaan
