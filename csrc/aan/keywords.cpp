#include "aan/keywords.h"

#include <algorithm>

namespace pyaan {

Keywords::Keywords(const Vocabulary& vocabulary, const std::vector<std::vector<std::string>>& by_aspect)
    : aspects_(int32_t(by_aspect.size())), slots_(vocabulary.size() + 1, -1) {
  Tokenizer tokenizer;
  for (int32_t aspect = 0; aspect < aspects_; ++aspect) {
    for (const std::string& text : by_aspect[aspect]) {
      Keyword keyword{size_++, aspect, std::vector<int32_t>(tokenizer.split(text))};
      auto& ids = keyword.words;
      vocabulary.find_all(tokenizer, int64_t(ids.size()), ids.data());
      if (ids.empty() || std::count(ids.begin(), ids.end(), Vocabulary::kUnknown)) continue;
      for (const int32_t word : ids) {
        if (slot(word) >= 0) continue;
        slots_[word + 1] = int32_t(words_.size());
        words_.push_back(word);
      }
      by_first_word_.resize(words_.size());
      by_first_word_[slot(ids[0])].push_back(std::move(keyword));
    }
  }
}

void AspectMentions::find(const Keywords& keywords, const Document& document, int32_t aspect, float* hits) {
  begin_ = document.begin();
  marked_.assign(document.end() - begin_, false);
  mentions_.assign(document.sentences, aspect == kWholeText ? kThisAspect : kNoKeyword);
  if (aspect == kWholeText) return;

  int64_t sentence = 0;
  const auto note = [&](const Keywords::Keyword& keyword, int64_t position) {
    while (position >= document.bounds[sentence + 1]) ++sentence;
    if (hits) hits[sentence * keywords.aspects() + keyword.aspect] = 1;
    if (keyword.aspect != aspect) {
      mentions_[sentence] = std::min(mentions_[sentence], kOtherAspects);
      return;
    }
    const int64_t end = position + int64_t(keyword.words.size());
    std::fill(marked_.begin() + (position - begin_), marked_.begin() + (end - begin_), true);
    // A phrase with a comma in it runs on into the next clause.
    for (int64_t s = sentence; document.bounds[s] < end; ++s) mentions_[s] = kThisAspect;
  };
  keywords.for_each_match(document.words, begin_, document.end(), note);
}

}  // namespace pyaan
