#include "aan/shared_clauses.h"

#include "text/vocabulary.h"

namespace pyaan {

int64_t SharedClause::cut_between(const KeywordMatch& first, const KeywordMatch& second) const {
  const int64_t gap = second.begin - first.end;
  const Negations::Cue* conjunction = nullptr;
  int64_t second_begin = second.begin;
  bool verb_between = false, verb_after = false;
  for (const Negations::Cue& cue : cues) {
    const bool between = cue.begin >= first.end && cue.end <= second.begin;
    const bool is_verb = cue.kind == Negations::kVerb || cue.kind == Negations::kAfter;
    if (between && (cue.kind == Negations::kLastItem || cue.kind == Negations::kUntil)) conjunction = &cue;
    if (between && cue.kind == Negations::kBefore && cue.end == second.begin) second_begin = cue.begin;
    verb_between |= between && is_verb;
    verb_after |= cue.begin == second.end && is_verb;
  }
  const auto is_negated = [&](const KeywordMatch& match) {
    return Negations::negate(cues, match.begin, match.end);
  };
  if (gap <= 0 || (!verb_between && is_negated(first) && is_negated(second))) return kNoCut;

  if (conjunction && conjunction->begin > first.end) {  // "food was good | and service was slow"
    return conjunction->end < second.begin || second.end < end ? conjunction->begin : kNoCut;
  }
  if (conjunction) {  // "good food | and slow service", but not "the food and the service"
    const int32_t before = words[second.begin - 1];
    const bool has_own_words = first.begin > begin && conjunction->end < second.begin &&
                               (before != words[first.begin - 1] || before == Vocabulary::kUnknown);
    return has_own_words && !verb_after ? conjunction->begin : kNoCut;
  }
  if (ends_in_keyword) {  // "good food | slow service"
    return first.begin > begin && gap <= 2 && !verb_between ? first.end : kNoCut;
  }
  return gap > 1 || first.begin <= begin + 1 ? second_begin : kNoCut;  // "food good | service slow"
}

}  // namespace pyaan
