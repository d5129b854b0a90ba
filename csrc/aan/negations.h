// How far a negating word reaches. The words come from the caller; the rules are part of the model format.
#pragma once

#include <cstdint>
#include <vector>

#include "aan/keywords.h"

namespace pyaan {

class Negations {
 public:
  // The groups of phrases, as pyaan/aan/reading.py lists them.
  enum Kind : int32_t { kBefore, kAfter, kBeside, kUntil, kIgnore, kLastItem, kVerb, kComma };

  // In tokens. A negation reaches far through a list, which restarts the count with each item.
  static constexpr int64_t kReachForward = 12;

  struct Cue {
    Kind kind;
    int64_t begin, end;
  };

  // Walks a clause, and tells which of its words follow a negation.
  class Scope {
   public:
    explicit Scope(const std::vector<Cue>& cues) : next_(cues.data()), end_(next_ + cues.size()) {}

    // `position` must not decrease from call to call.
    bool covers(int64_t position) {
      for (; next_ != end_ && next_->end <= position; ++next_) {
        if (next_->kind == kBefore || next_->kind == kAfter) until_ = next_->end + kReachForward;
        if (next_->kind == kUntil) until_ = 0;
      }
      return position < until_;
    }

   private:
    const Cue *next_, *end_;
    int64_t until_ = 0;
  };

  Negations(const Vocabulary& vocabulary, const Phrases& by_kind) : phrases_(vocabulary, by_kind, false) {}

  bool empty() const { return phrases_.size() == 0; }

  // The phrases in words[begin, end), in order. One that lies within a longer one is left out.
  void find(const int32_t* words, int64_t begin, int64_t end, std::vector<Cue>& cues) const;
  // Whether one of its clause's `cues` negates the keyword at [begin, end).
  static bool negate(const std::vector<Cue>& cues, int64_t begin, int64_t end);

  // ends[first...] end the clauses that start at `begin`. Drops those that part the items of a negated list.
  void join_lists(const int32_t* words, int64_t begin, std::vector<int64_t>& ends, size_t first) const;

 private:
  Keywords phrases_;
};

}  // namespace pyaan
