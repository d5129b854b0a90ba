// Texts are read in waves. Within one the vocabulary is frozen, so threads share it without locks and set
// aside the words that it lacks; between waves one thread adds those, in order. Waves start small and grow,
// because new words thin out quickly.
#include "scbow/corpus.h"

#include <algorithm>
#include <stdexcept>
#include <string>

namespace pyaan {
namespace {

constexpr int64_t kBlockBytes = 32 << 10;
constexpr int64_t kBlocksPerThread = 64;
constexpr int32_t kMaxWords = 1 << 28;

struct alignas(64) Block {
  struct NewWord {
    int64_t position;
    size_t size;
  };

  std::vector<int32_t> ids;
  std::vector<int64_t> ends;
  std::vector<NewWord> new_words;
  std::string new_bytes;

  const int32_t* data() const { return ids.data(); }
  size_t size() const { return ids.size(); }

  void read(const std::string_view* first, const std::string_view* last, WordReader& reader,
            const Vocabulary& vocabulary) {
    ids.clear();
    ends.clear();
    new_words.clear();
    new_bytes.clear();
    for (; first != last; ++first) {
      const int64_t count = reader.read(*first, vocabulary);
      for (int64_t i = 0; i < count; ++i) {
        if (reader.ids()[i] != Vocabulary::kUnknown) continue;
        new_words.push_back({int64_t(ids.size()) + i, reader.word(i).size()});
        new_bytes += reader.word(i);
      }
      ids.insert(ids.end(), reader.ids(), reader.ids() + count);
      ends.push_back(int64_t(ids.size()));
    }
  }

  void add_new_words(Lexicon& lexicon) {
    const char* bytes = new_bytes.data();
    for (const NewWord& word : new_words) {
      ids[word.position] = lexicon.add({bytes, word.size});
      bytes += word.size;
    }
    if (lexicon.words().size() > kMaxWords) {
      throw std::invalid_argument("the texts have more than " + std::to_string(kMaxWords) +
                                  " different words");
    }
  }
};

}  // namespace

Corpus::Corpus(TokenMode mode, const Spill& spill)
    : mode_(mode), spill_(spill), ids_(spill), offsets_(spill) {
  const int64_t zero = 0;
  offsets_.append(&zero, 1);
}

void Corpus::add(const Texts& texts, int threads) {
  const std::vector<int64_t> bounds = blocks_of(texts, kBlockBytes);
  PerThread<WordReader> readers(threads, mode_);
  std::vector<Block> wave;
  std::vector<int64_t> offsets;
  for (int64_t first = 0, total = int64_t(bounds.size()) - 1; first < total; first += int64_t(wave.size())) {
    const int64_t blocks_so_far = tokens() * 5 / kBlockBytes;
    wave.resize(std::min(total - first, std::clamp<int64_t>(blocks_so_far, 1, kBlocksPerThread * threads)));
    parallel_for(int64_t(wave.size()), threads, [&](int64_t i, int worker) {
      wave[i].read(texts.data() + bounds[first + i], texts.data() + bounds[first + i + 1], readers[worker],
                   lexicon_.words());
    });
    offsets.clear();
    int64_t start = tokens();
    for (Block& block : wave) {
      poll_interrupt();
      block.add_new_words(lexicon_);
      for (const int64_t end : block.ends) offsets.push_back(start + end);
      start += int64_t(block.size());
    }
    ids_.append_all(wave, threads);
    offsets_.append(offsets.data(), int64_t(offsets.size()));
  }
}

std::vector<Range> Corpus::blocks(int64_t tokens) const {
  std::vector<Range> blocks;
  const int64_t* offsets = offsets_.data();
  for (int64_t begin = 0; begin < size(); begin = blocks.back().end) {
    blocks.push_back(
        {begin, std::lower_bound(offsets + begin, offsets + size(), offsets[begin] + tokens) - offsets});
  }
  return blocks;
}

}  // namespace pyaan
