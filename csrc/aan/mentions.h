// A document as one aspect sees it: which sentences have its keywords, and which keywords are negated.
#pragma once

#include <cstdint>
#include <vector>

#include "aan/shared_clauses.h"

namespace pyaan {

struct AanLexicon;

// Aspects are numbered from 0. This one stands for a text as a whole: it has no keywords.
constexpr int32_t kWholeText = -1;

// A text as word ids, Vocabulary::kUnknown among them. Sentence s is words[bounds[s], bounds[s + 1]).
struct Document {
  const int32_t* words;
  const int64_t* bounds;
  int64_t sentences;

  int64_t begin() const { return bounds[0]; }
  int64_t end() const { return bounds[sentences]; }
};

// What the keywords say about a sentence, seen from one aspect. Tables of relevance follow this order.
// kRestOfClause has other aspects' keywords, and was cut from a clause that has this one's.
enum Mention : uint8_t { kThisAspect, kOtherAspects, kNoKeyword, kRestOfClause, kMentionKinds };

// What the keywords say about a whole document, seen from one aspect. One keyword that is not negated
// affirms.
enum AssertionStatus : uint8_t { kUnmentioned, kNegated, kAffirmed };

// It owns its scratch space, so use one per thread.
class AspectMentions {
 public:
  // The document, cut wherever a clause passes between this aspect and another. It stays valid until the next
  // call, and the other members number sentences as it does.
  Document find(const AanLexicon& lexicon, const Document& whole, int32_t aspect);
  // `hits` is zeroed [sentences, aspects], and gets a 1 wherever an aspect's keyword starts.
  void write_hits(int32_t aspects, float* hits) const;

  Mention mention(int64_t sentence) const { return mentions_[sentence]; }
  // 1 for a word of one of the aspect's own keywords, -1 if that keyword is negated, and otherwise 0.
  int marked(int64_t position) const { return marked_[position - bounds_[0]]; }
  AssertionStatus assertion_status() const { return assertion_status_; }

 private:
  void cut_shared_clauses(const AanLexicon& lexicon, const Document& whole, int32_t aspect);

  std::vector<KeywordMatch> matches_;
  std::vector<int64_t> bounds_;
  std::vector<Mention> mentions_;
  std::vector<int8_t> marked_;
  AssertionStatus assertion_status_ = kUnmentioned;
  std::vector<Negations::Cue> cues_;
};

}  // namespace pyaan
