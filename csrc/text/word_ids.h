// A corpus as ragged word ids: tokenised once, in parallel, a chunk at a time. Both models read through it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/store.h"
#include "text/vocabulary.h"

namespace pyaan {

// What one thread makes of a run of texts.
class alignas(64) WordBlock {
 public:
  std::vector<int32_t> ids;
  std::vector<int64_t> ends;  // Of the passages, in `ids`.

  // Sets aside the unknown words of ids[first...]. word_at(i) spells ids[first + i].
  template <class WordAt>
  void note_new_words(size_t first, const WordAt& word_at) {
    for (size_t at = first, end = ids.size(); at < end; ++at) {
      if (ids[at] != Vocabulary::kUnknown) continue;
      const std::string_view word = word_at(int64_t(at - first));
      new_words_.push_back({at, word.size()});
      new_bytes_ += word;
    }
  }

  const int32_t* data() const { return ids.data(); }
  size_t size() const { return ids.size(); }

 private:
  friend struct WordIds;
  struct NewWord {
    size_t position, size;
  };
  std::vector<NewWord> new_words_;
  std::string new_bytes_;
};

// Passage p is ids[offsets[p], offsets[p + 1]). A passage is a text for SCBow, and a sentence for the AAN.
struct WordIds {
  explicit WordIds(const Spill& spill);

  // `read` appends a text to a block, on any thread. `add_word` puts a new word into the vocabulary, and
  // never runs beside `read`. It sees the words in order of appearance, whatever the number of threads.
  void add(const Texts& texts, int threads,
           const std::function<void(int64_t text, int worker, WordBlock& block)>& read,
           const Vocabulary& vocabulary, const std::function<int32_t(std::string_view word)>& add_word);
  int64_t passages() const { return offsets.size() - 1; }
  int64_t tokens() const { return offsets[passages()]; }

  Store<int32_t> ids;
  Store<int64_t> offsets;
};

}  // namespace pyaan
