#include "aan/keywords.h"

namespace pyaan {

std::vector<std::string> keyword_words(std::string_view keyword, bool wildcards) {
  Tokenizer tokenizer(TokenMode::unicode, true);
  std::vector<std::string> words;
  for (int64_t i = 0, count = tokenizer.split(keyword); i < count; ++i) {
    const std::string_view token = tokenizer.token(i);
    const bool is_wildcard = wildcards && token == "*" && i > 0 && words.back().back() != '*' &&
                             tokenizer.span(i - 1).end == tokenizer.span(i).begin;
    if (!is_wildcard) words.emplace_back();
    words.back() += token;
  }
  return words;
}

Keywords::Keywords(const Vocabulary& vocabulary, const Phrases& by_aspect, bool wildcards)
    : aspects_(int32_t(by_aspect.size())), slots_(vocabulary.size() + 1, -1) {
  for (int32_t aspect = 0; aspect < aspects_; ++aspect) {
    for (const std::string& text : by_aspect[aspect]) {
      Keyword keyword{size_++, aspect, {}};
      auto& places = keyword.words;
      for (const std::string& word : keyword_words(text, wildcards)) {
        places.push_back(words_that_fit(vocabulary, word));
      }
      if (places.empty() || std::count(places.begin(), places.end(), std::vector<int32_t>())) continue;
      for (const auto& place : places) {
        for (const int32_t word : place) {
          if (slot(word) >= 0) continue;
          slots_[word + 1] = int32_t(words_.size());
          words_.push_back(word);
        }
      }
      by_first_word_.resize(words_.size());
      for (const int32_t word : places[0]) by_first_word_[slot(word)].push_back(int32_t(keywords_.size()));
      keywords_.push_back(std::move(keyword));
    }
  }
  std::sort(stems_.rbegin(), stems_.rend());  // A stem sorts after the shorter ones that it starts with.
}

std::vector<int32_t> Keywords::words_that_fit(const Vocabulary& vocabulary, const std::string& word) {
  const int32_t id = vocabulary.find(word);
  if (id == Vocabulary::kUnknown) return {};
  if (word.size() == 1 || word.back() != '*') return {id};
  const std::string& stem = stems_.emplace_back(word.substr(0, word.size() - 1), id).first;
  std::vector<int32_t> ids;
  for (int32_t other = 0; other < vocabulary.size(); ++other) {
    if (vocabulary.word(other).substr(0, stem.size()) == stem) ids.push_back(other);
  }
  return ids;
}

int32_t Keywords::stem_of(std::string_view word) const {
  for (const auto& [stem, id] : stems_) {
    if (word.substr(0, stem.size()) == stem) return id;
  }
  return Vocabulary::kUnknown;
}

}  // namespace pyaan
