#include "scbow/corpus.h"

#include <algorithm>

namespace pyaan {

void Corpus::add(const Texts& texts, int threads) {
  PerThread<WordReader> readers(threads, mode_);
  std::vector<Style> styles(texts.size());
  const auto read = [&](int64_t text, int worker, WordBlock& block) {
    WordReader& reader = readers[worker];
    const int64_t count = reader.read(texts[text], lexicon_.words());
    styles[text] = reader.style();
    block.ids.insert(block.ids.end(), reader.ids(), reader.ids() + count);
    block.note_new_words(block.size() - count, [&](int64_t i) { return reader.word(i); });
    block.ends.push_back(int64_t(block.size()));
  };
  texts_.add(texts, threads, read, lexicon_.words(),
             [&](std::string_view word) { return lexicon_.add(word); });
  styles_.append(styles.data(), int64_t(styles.size()));
}

std::vector<Range> Corpus::blocks(int64_t tokens) const {
  std::vector<Range> blocks;
  const int64_t* offsets = texts_.offsets.data();
  for (int64_t begin = 0; begin < size(); begin = blocks.back().end) {
    blocks.push_back(
        {begin, std::lower_bound(offsets + begin, offsets + size(), offsets[begin] + tokens) - offsets});
  }
  return blocks;
}

}  // namespace pyaan
