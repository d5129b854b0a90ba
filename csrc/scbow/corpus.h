// The training texts as ragged word ids: tokenised once, in parallel, a chunk at a time.
#pragma once

#include <cstdint>
#include <vector>

#include "base/parallel.h"
#include "base/store.h"
#include "scbow/features.h"

namespace pyaan {

class Corpus {
 public:
  Corpus(TokenMode mode, const Spill& spill);

  // Ids follow the order of first appearance, whatever the number of threads.
  void add(const Texts& texts, int threads);
  void discard_ids() { ids_.clear(); }

  Lexicon& lexicon() { return lexicon_; }
  const Lexicon& lexicon() const { return lexicon_; }
  const Spill& spill() const { return spill_; }
  int64_t size() const { return offsets_.size() - 1; }
  int64_t tokens() const { return offsets_[size()]; }
  bool has_ids() const { return ids_.size() == tokens(); }
  const int32_t* ids(int64_t text) const { return ids_.data() + offsets_[text]; }
  int64_t length(int64_t text) const { return offsets_[text + 1] - offsets_[text]; }

  // Runs of texts with about `tokens` tokens each, as units of parallel work.
  std::vector<Range> blocks(int64_t tokens) const;

 private:
  TokenMode mode_;
  Spill spill_;
  Lexicon lexicon_;
  Store<int32_t> ids_;
  Store<int64_t> offsets_;
};

}  // namespace pyaan
