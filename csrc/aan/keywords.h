// Finds groups of keywords among word ids: whole words and phrases, as the tokenizer normalises them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "text/vocabulary.h"

namespace pyaan {

using Phrases = std::vector<std::vector<std::string>>;  // By group, such as an aspect.

// A keyword's words. With `wildcards`, one that has a star right after it keeps the star.
std::vector<std::string> keyword_words(std::string_view keyword, bool wildcards);

class Keywords {
 public:
  struct Keyword {
    int32_t index;  // Its place among all keywords, in the order given.
    int32_t aspect;
    std::vector<std::vector<int32_t>> words;  // For each place, the words that fit it, in increasing order.
  };

  // A keyword with a word that the vocabulary lacks never matches. With `wildcards`, "necro*" fits every word
  // that starts so.
  Keywords(const Vocabulary& vocabulary, const Phrases& by_aspect, bool wildcards);

  int32_t aspects() const { return aspects_; }
  int32_t size() const { return size_; }
  // The distinct words of all keywords, and a word's place among them.
  const std::vector<int32_t>& words() const { return words_; }
  int32_t slot(int32_t word) const { return size_t(word + 1) < slots_.size() ? slots_[word + 1] : -1; }

  // The id to give a word that the vocabulary lacks: that of the longest entry like "necro*" that fits it.
  int32_t stem_of(std::string_view word) const;
  bool has_stems() const { return !stems_.empty(); }

  // Calls found(keyword, position) for every match in words[begin, end), by increasing position.
  template <class Found>
  void for_each_match(const int32_t* words, int64_t begin, int64_t end, Found found) const {
    for (int64_t position = begin; position < end; ++position) {
      const int32_t first = slot(words[position]);
      if (first < 0) continue;
      for (const int32_t number : by_first_word_[first]) {
        const Keyword& keyword = keywords_[number];
        const auto length = int64_t(keyword.words.size());
        if (length > end - position) continue;
        int64_t same = 1;
        while (same < length && std::binary_search(keyword.words[same].begin(), keyword.words[same].end(),
                                                   words[position + same])) {
          ++same;
        }
        if (same == length) found(keyword, position);
      }
    }
  }

 private:
  std::vector<int32_t> words_that_fit(const Vocabulary& vocabulary, const std::string& word);

  int32_t aspects_, size_ = 0;
  std::vector<Keyword> keywords_;  // Those that can match.
  std::vector<int32_t> words_;
  std::vector<int32_t> slots_;                          // By word + 1, so that unknown words have an entry.
  std::vector<std::vector<int32_t>> by_first_word_;     // By slot.
  std::vector<std::pair<std::string, int32_t>> stems_;  // Without their stars, longest first.
};

}  // namespace pyaan
