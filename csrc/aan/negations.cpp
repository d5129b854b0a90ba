#include "aan/negations.h"

namespace pyaan {
namespace {

constexpr int64_t kReachBack = 8, kReachBeside = 3, kLongestItem = 7;  // In tokens.
constexpr size_t kMostItems = 24;

// What a clause offers to a list.
struct Clause {
  bool opens = false;     // A negation is in force at its end: "there is no effusion,"
  bool closes = false;    // It negates what stands before: "and edema are absent."
  bool last = false;      // It has the list's "or" before any verb.
  bool has_verb = false;  // So it may be a statement of its own.
  bool turns = false;     // It starts with "but" or the like.
  bool has_comma = false;
  int64_t length = 0;

  bool is_item() const { return !has_verb && !turns && length <= kLongestItem; }
};

Clause describe(const std::vector<Negations::Cue>& cues, int64_t begin, int64_t end) {
  Clause clause;
  clause.length = end - begin;
  for (const auto& cue : cues) {
    switch (cue.kind) {
      case Negations::kBefore:
        clause.opens = true;
        break;
      case Negations::kAfter:
      case Negations::kBeside:
        clause.closes = true;
        break;
      case Negations::kUntil:
        clause.opens = false;
        clause.turns |= cue.begin == begin;
        break;
      case Negations::kLastItem:
        clause.last |= !clause.has_verb;
        break;
      case Negations::kVerb:
        clause.has_verb = true;
        break;
      case Negations::kComma:
        clause.has_comma = cue.end == end;
        break;
      default:
        break;
    }
  }
  return clause;
}

}  // namespace

void Negations::find(const int32_t* words, int64_t begin, int64_t end, std::vector<Cue>& cues) const {
  cues.clear();
  if (empty()) return;
  phrases_.for_each_match(words, begin, end, [&](const Keywords::Keyword& phrase, int64_t position) {
    const Cue cue{Kind(phrase.aspect), position, position + int64_t(phrase.words.size())};
    while (!cues.empty() && cues.back().begin == cue.begin && cues.back().end < cue.end) cues.pop_back();
    while (cue.kind == kIgnore && !cues.empty() && cues.back().end > cue.begin) cues.pop_back();
    // One phrase may be of several kinds.
    if (cues.empty() || cue.end > cues.back().end ||
        (cue.begin == cues.back().begin && cue.end == cues.back().end)) {
      cues.push_back(cue);
    }
  });
}

bool Negations::negate(const std::vector<Cue>& cues, int64_t begin, int64_t end) {
  const auto next =
      std::partition_point(cues.begin(), cues.end(), [&](auto& cue) { return cue.begin < begin; });
  for (auto cue = next; cue != cues.end() && cue->kind != kUntil && cue->begin - end < kReachBack; ++cue) {
    if ((cue->kind == kAfter || cue->kind == kBeside) && cue->begin >= end) return true;
    if (cue->kind == kComma || cue->kind == kLastItem) end = cue->end;
    if (cue - next > int64_t(2 * kMostItems)) break;
  }
  for (auto cue = next; cue != cues.begin() && next - cue <= int64_t(2 * kMostItems);) {
    --cue;
    if (cue->kind == kUntil || begin - cue->end >= kReachForward) break;
    if (cue->kind == kBefore && cue->end <= begin) return true;
    if (cue->kind == kBeside && cue->end <= begin && cue + 1 == next && begin - cue->end < kReachBeside)
      return true;
    if (cue->kind == kComma || cue->kind == kLastItem) begin = cue->begin;
  }
  return false;
}

void Negations::join_lists(const int32_t* words, int64_t begin, std::vector<int64_t>& ends,
                           size_t first) const {
  if (empty() || ends.size() - first < 2) return;
  thread_local std::vector<Cue> cues;
  thread_local std::vector<Clause> clauses;
  clauses.clear();
  for (size_t s = first; s < ends.size(); begin = ends[s++]) {
    find(words, begin, ends[s], cues);
    clauses.push_back(describe(cues, begin, ends[s]));
  }

  // The last clause of the negated list that starts at `at`, or `at` if none does.
  const auto list_end = [&](size_t at) {
    const Clause& head = clauses[at];
    size_t reached = at;
    for (size_t next = at + 1;
         next < std::min(clauses.size(), at + kMostItems) && clauses[next - 1].has_comma; ++next) {
      const Clause& item = clauses[next];
      if (item.turns) break;
      if (item.last && (head.opens || (item.closes && head.is_item()))) return next;
      if (!item.is_item() || item.opens) break;
      if (head.opens && !item.closes) reached = next;
    }
    return reached;
  };
  size_t kept = first;
  for (size_t at = 0; at < clauses.size(); ++at) {
    at = list_end(at);
    ends[kept++] = ends[first + at];
  }
  ends.resize(kept);
}

}  // namespace pyaan
