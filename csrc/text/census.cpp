#include "text/census.h"

#include <algorithm>
#include <string_view>

#include "base/buffer.h"
#include "base/parallel.h"

namespace pyaan {
namespace {

int64_t texts_at_once(const RaggedTexts& texts) {
  constexpr int64_t kTokens = 1 << 18;
  return 1 + kTokens * texts.count / (texts.offsets[texts.count] + 1);
}

}  // namespace

std::vector<uint64_t> fingerprints(const RaggedTexts& texts, int threads) {
  std::vector<uint64_t> hashes(texts.count);
  parallel_ranges(texts.count, texts_at_once(texts), threads, [&](Range part, int) {
    for (int64_t text = part.begin; text < part.end; ++text) {
      const size_t bytes = (texts.offsets[text + 1] - texts.offsets[text]) * sizeof(int32_t);
      hashes[text] = std::hash<std::string_view>()(
          {reinterpret_cast<const char*>(texts.ids + texts.offsets[text]), bytes});
    }
  });
  return hashes;
}

std::vector<int32_t> texts_of_words(const RaggedTexts& texts, const bool* among, int32_t words, int threads) {
  struct Tally {
    uint32_t last_text, texts;
  };
  const int counters = std::min(threads, 4);  // Each needs 8 bytes a word.
  PerThread<Buffer<Tally>> tallies(counters, words);
  parallel_ranges(texts.count, texts_at_once(texts), counters, [&](Range part, int worker) {
    Tally* own = tallies[worker].data();
    for (int64_t text = part.begin; text < part.end; ++text) {
      if (among && !among[text]) continue;
      const auto mark = uint32_t(text + 1);
      for (const int32_t *id = texts.ids + texts.offsets[text], *end = texts.ids + texts.offsets[text + 1];
           id < end; ++id)
        own[*id] = {mark, own[*id].texts + (own[*id].last_text != mark)};
    }
  });
  std::vector<int32_t> totals(words);
  for (int worker = 0; worker < counters; ++worker) {
    for (int32_t id = 0; id < words; ++id) totals[id] += int32_t(tallies[worker][id].texts);
  }
  return totals;
}

std::vector<float> shares_of_words(const RaggedTexts& texts, const bool* marks, int threads) {
  std::vector<float> shares(texts.count);
  parallel_ranges(texts.count, texts_at_once(texts), threads, [&](Range part, int) {
    for (int64_t text = part.begin; text < part.end; ++text) {
      const int32_t *first = texts.ids + texts.offsets[text], *end = texts.ids + texts.offsets[text + 1];
      const auto marked = std::count_if(first, end, [&](int32_t id) { return marks[id]; });
      shares[text] = float(marked) / float(std::max<int64_t>(end - first, 1));
    }
  });
  return shares;
}

}  // namespace pyaan
