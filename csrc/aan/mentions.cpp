#include "aan/mentions.h"

#include <optional>

#include "aan/documents.h"

namespace pyaan {

Document AspectMentions::find(const AanLexicon& lexicon, const Document& whole, int32_t aspect) {
  matches_.clear();
  if (aspect != kWholeText) {
    lexicon.keywords.for_each_match(whole.words, whole.begin(), whole.end(), [&](auto& keyword, int64_t at) {
      matches_.push_back({keyword.aspect, at, at + int64_t(keyword.words.size())});
    });
  }
  cut_shared_clauses(lexicon, whole, aspect);
  marked_.assign(whole.end() - whole.begin(), 0);
  assertion_status_ = kUnmentioned;

  int64_t sentence = 0, clause = 0, with_cues = -1;
  for (const KeywordMatch& match : matches_) {
    while (match.begin >= bounds_[sentence + 1]) ++sentence;
    if (match.aspect != aspect) {
      if (mentions_[sentence] == kNoKeyword) mentions_[sentence] = kOtherAspects;
      continue;
    }
    while (match.begin >= whole.bounds[clause + 1]) ++clause;
    if (with_cues != clause) {  // A negation reaches across a cut.
      with_cues = clause;
      lexicon.negations.find(whole.words, whole.bounds[clause], whole.bounds[clause + 1], cues_);
    }
    const bool negated = Negations::negate(cues_, match.begin, match.end);
    assertion_status_ = std::max(assertion_status_, negated ? kNegated : kAffirmed);
    std::fill_n(&marked_[match.begin - bounds_[0]], match.end - match.begin, negated ? -1 : 1);
    // A phrase with a comma in it runs on into the next clause.
    for (int64_t s = sentence; bounds_[s] < match.end; ++s) mentions_[s] = kThisAspect;
  }
  return {whole.words, bounds_.data(), int64_t(mentions_.size())};
}

void AspectMentions::cut_shared_clauses(const AanLexicon& lexicon, const Document& whole, int32_t aspect) {
  const bool cuts = lexicon.rules.clauses && lexicon.rules.format > 2;
  bounds_.assign(1, whole.begin());
  mentions_.clear();
  for (size_t s = 0, first = 0, past = 0; s < size_t(whole.sentences); ++s, first = past) {
    while (past < matches_.size() && matches_[past].begin < whole.bounds[s + 1]) ++past;
    Mention mention = aspect == kWholeText ? kThisAspect : kNoKeyword;
    std::optional<SharedClause> clause;
    for (size_t m = first + 1; cuts && m < past; ++m) {
      if ((matches_[m - 1].aspect == aspect) == (matches_[m].aspect == aspect)) continue;
      if (!clause) {
        int64_t end = whole.bounds[s + 1];
        lexicon.negations.find(whole.words, whole.bounds[s], end, cues_);
        while (end > matches_[past - 1].end && lexicon.is_punctuation(whole.words[end - 1])) --end;
        clause.emplace(SharedClause{whole.words, whole.bounds[s], end, end <= matches_[past - 1].end, cues_});
      }
      const int64_t cut = clause->cut_between(matches_[m - 1], matches_[m]);
      if (cut <= bounds_.back()) continue;
      bounds_.push_back(cut);
      mentions_.push_back(mention = kRestOfClause);
    }
    bounds_.push_back(whole.bounds[s + 1]);
    mentions_.push_back(mention);
  }
}

void AspectMentions::write_hits(int32_t aspects, float* hits) const {
  int64_t sentence = 0;
  for (const KeywordMatch& match : matches_) {
    while (match.begin >= bounds_[sentence + 1]) ++sentence;
    hits[sentence * aspects + match.aspect] = 1;
  }
}

}  // namespace pyaan
