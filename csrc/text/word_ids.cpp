// Texts are read in waves. Within one the vocabulary is frozen, so threads share it without locks and set
// aside the words that it lacks; between waves one thread adds those, in order. Waves start small and grow,
// because new words thin out quickly.
#include "text/word_ids.h"

#include <algorithm>
#include <stdexcept>

#include "base/parallel.h"

namespace pyaan {

constexpr int64_t kBlockBytes = 32 << 10;
constexpr int64_t kBlocksPerThread = 64;
constexpr int32_t kMaxWords = 1 << 28;

WordIds::WordIds(const Spill& spill) : ids(spill), offsets(spill) {
  const int64_t zero = 0;
  offsets.append(&zero, 1);
}

void WordIds::add(const Texts& texts, int threads, const std::function<void(int64_t, int, WordBlock&)>& read,
                  const Vocabulary& vocabulary, const std::function<int32_t(std::string_view)>& add_word) {
  const std::vector<int64_t> bounds = blocks_of(texts, kBlockBytes);
  std::vector<WordBlock> wave;
  std::vector<int64_t> ends;
  for (int64_t first = 0, total = int64_t(bounds.size()) - 1; first < total; first += int64_t(wave.size())) {
    const int64_t blocks_so_far = tokens() * 5 / kBlockBytes;
    wave.resize(std::min(total - first, std::clamp<int64_t>(blocks_so_far, 1, kBlocksPerThread * threads)));
    parallel_for(int64_t(wave.size()), threads, [&](int64_t i, int worker) {
      WordBlock& block = wave[i];
      block.ids.clear();
      block.ends.clear();
      block.new_words_.clear();
      block.new_bytes_.clear();
      for (int64_t text = bounds[first + i]; text < bounds[first + i + 1]; ++text) read(text, worker, block);
    });
    ends.clear();
    int64_t start = tokens();
    for (WordBlock& block : wave) {
      poll_interrupt();
      const char *bytes = block.new_bytes_.data(), *bytes_ahead = bytes;
      const auto& words = block.new_words_;
      for (size_t next = 0, ahead = 0; next < words.size(); ++next) {
        for (; ahead < std::min(next + Vocabulary::kWordsAhead, words.size());
             bytes_ahead += words[ahead++].size)
          vocabulary.prefetch({bytes_ahead, words[ahead].size});
        const auto [position, size] = words[next];
        block.ids[position] = add_word({bytes, size});
        if (block.ids[position] >= kMaxWords) {
          throw std::invalid_argument("the texts have more than " + std::to_string(kMaxWords) +
                                      " different words");
        }
        bytes += size;
      }
      for (const int64_t end : block.ends) ends.push_back(start + end);
      start += int64_t(block.size());
    }
    ids.append_all(wave, threads);
    offsets.append(ends.data(), int64_t(ends.size()));
  }
}

}  // namespace pyaan
