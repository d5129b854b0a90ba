// Finds the aspects' keywords among word ids: whole words and phrases, as the tokenizer normalises them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "text/vocabulary.h"

namespace pyaan {

// Aspects are numbered from 0. This one stands for a text as a whole: it has no keywords.
constexpr int32_t kWholeText = -1;

class Keywords {
 public:
  struct Keyword {
    int32_t index;  // Its place among all keywords, in the order given.
    int32_t aspect;
    std::vector<int32_t> words;
  };

  // A keyword with a word that the vocabulary lacks never matches.
  Keywords(const Vocabulary& vocabulary, const std::vector<std::vector<std::string>>& by_aspect);

  int32_t aspects() const { return aspects_; }
  int32_t size() const { return size_; }
  // The distinct words of all keywords, and a word's place among them.
  const std::vector<int32_t>& words() const { return words_; }
  int32_t slot(int32_t word) const { return slots_[word + 1]; }

  // Calls found(keyword, position) for every match in words[begin, end), by increasing position.
  template <class Found>
  void for_each_match(const int32_t* words, int64_t begin, int64_t end, Found found) const {
    for (int64_t position = begin; position < end; ++position) {
      const int32_t first = slot(words[position]);
      if (first < 0) continue;
      for (const Keyword& keyword : by_first_word_[first]) {
        const auto length = int64_t(keyword.words.size());
        if (length > end - position) continue;
        int64_t same = 1;
        while (same < length && words[position + same] == keyword.words[same]) ++same;
        if (same == length) found(keyword, position);
      }
    }
  }

 private:
  int32_t aspects_, size_ = 0;
  std::vector<int32_t> words_;
  std::vector<int32_t> slots_;                       // By word + 1, so that unknown words have an entry.
  std::vector<std::vector<Keyword>> by_first_word_;  // By slot.
};

// A text as word ids, Vocabulary::kUnknown among them. Sentence s is words[bounds[s], bounds[s + 1]).
struct Document {
  const int32_t* words;
  const int64_t* bounds;
  int64_t sentences;

  int64_t begin() const { return bounds[0]; }
  int64_t end() const { return bounds[sentences]; }
};

// What the keywords say about a sentence, seen from one aspect. Tables of relevance follow this order.
enum Mention : uint8_t { kThisAspect, kOtherAspects, kNoKeyword, kMentionKinds };

// One document as one aspect sees it. It owns its scratch space, so use one per thread.
class AspectMentions {
 public:
  // `hits`, if given, is zeroed [sentences, aspects], and gets a 1 wherever an aspect's keyword starts.
  void find(const Keywords& keywords, const Document& document, int32_t aspect, float* hits = nullptr);

  Mention mention(int64_t sentence) const { return mentions_[sentence]; }
  // Whether the word at this position is part of one of the aspect's own keywords.
  bool marked(int64_t position) const { return marked_[position - begin_]; }

 private:
  int64_t begin_ = 0;
  std::vector<Mention> mentions_;
  std::vector<uint8_t> marked_;
};

}  // namespace pyaan
