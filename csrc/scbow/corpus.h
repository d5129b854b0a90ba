// SCBow's training texts as word ids, with their vocabulary.
#pragma once

#include <cstdint>
#include <vector>

#include "base/parallel.h"
#include "scbow/features.h"
#include "text/census.h"
#include "text/word_ids.h"

namespace pyaan {

class Corpus {
 public:
  Corpus(TokenMode mode, const Spill& spill) : mode_(mode), spill_(spill), texts_(spill), styles_(spill) {}

  // Ids follow the order of first appearance, whatever the number of threads.
  void add(const Texts& texts, int threads);
  void discard_ids() { texts_.ids.clear(), styles_.clear(); }

  Lexicon& lexicon() { return lexicon_; }
  const Lexicon& lexicon() const { return lexicon_; }
  const Spill& spill() const { return spill_; }
  int64_t size() const { return texts_.passages(); }
  int64_t tokens() const { return texts_.tokens(); }
  bool has_ids() const { return texts_.ids.size() == tokens(); }
  const int32_t* ids(int64_t text) const { return texts_.ids.data() + texts_.offsets[text]; }
  const int64_t* offsets() const { return texts_.offsets.data(); }
  int64_t length(int64_t text) const { return texts_.offsets[text + 1] - texts_.offsets[text]; }
  RaggedTexts texts() const { return {texts_.ids.data(), offsets(), size()}; }
  Words words(int64_t text) const { return {ids(text), length(text), styles_[text]}; }

  // Runs of texts with about `tokens` tokens each, as units of parallel work.
  std::vector<Range> blocks(int64_t tokens) const;

 private:
  TokenMode mode_;
  Spill spill_;
  Lexicon lexicon_;
  WordIds texts_;
  Store<Style> styles_;
};

}  // namespace pyaan
