// Counting is bound by cache misses, so each thread counts in a single byte per key, and carries to the
// shared totals only when that fills up.
#include "scbow/counts.h"

#include <algorithm>
#include <vector>

namespace pyaan {
namespace {

constexpr int64_t kTokensCountedAtOnce = 16384;
constexpr int kMostThreads = 16;
constexpr uint8_t kFlag = 128;

void count_text(const int32_t* keys, int64_t size, bool once_per_text, uint8_t* counts, int32_t* totals) {
  // The first occurrence turns the flag into a count: no branch, and no set to clear.
  for (int64_t i = 0; once_per_text && i < size; ++i) counts[keys[i]] |= kFlag;
  for (int64_t i = 0; i < size; ++i) {
    const int32_t key = keys[i];
    const int count = counts[key] % kFlag + (counts[key] / kFlag | !once_per_text);
    counts[key] = uint8_t(count % kFlag);
    if (__builtin_expect(count == kFlag, 0) && __atomic_load_n(totals + key, __ATOMIC_RELAXED) < 1 << 30) {
      __atomic_fetch_add(totals + key, kFlag, __ATOMIC_RELAXED);
    }
  }
}

}  // namespace

Buffer<int32_t> count_keys(const Corpus& corpus, const FeatureSpec& spec, const uint8_t* listed,
                           const int32_t* texts_of_word, const int32_t* times, int threads) {
  const int64_t keys = spec.buckets + int64_t(corpus.lexicon().words().size());
  const std::vector<Range> blocks =
      corpus.blocks(spec.max_chars ? kTokensCountedAtOnce / 4 : kTokensCountedAtOnce);
  const auto counters = int(std::min<int64_t>(std::min(threads, kMostThreads), int64_t(blocks.size())));
  Buffer<int32_t> totals(keys);
  PerThread<Buffer<uint8_t>> counts(counters, keys);
  PerThread<KeyMaker> makers(counters, spec);
  parallel_for(int64_t(blocks.size()), counters, [&](int64_t block, int worker) {
    for (int64_t text = blocks[block].begin; text < blocks[block].end; ++text) {
      const int64_t size = makers[worker].from_ids(corpus.words(text), corpus.lexicon(), listed);
      const int64_t words = listed ? makers[worker].listed_words() : 0;
      for (int32_t left = times ? times[text] : 1; left > 0; --left)
        count_text(makers[worker].keys() + words, size - words, spec.idf, counts[worker].data(),
                   totals.data());
    }
  });
  const int64_t parts = keys / (1 << 19) + 1;
  parallel_for(parts, threads, [&](int64_t part, int) {
    const Range range = share(keys, part, parts);
    int32_t* __restrict total = totals.data();
    for (int worker = 0; worker < counters; ++worker) {
      const uint8_t* __restrict count = counts[worker].data();
      for (int64_t key = range.begin; key < range.end; ++key) total[key] += count[key];
    }
  });
  const Vocabulary& words = corpus.lexicon().words();
  for (int32_t id = 0; listed && id < words.size(); ++id)
    totals[spec.buckets + id] = listed[id] ? texts_of_word[id] : 0;
  for (int32_t id = 0; spec.folded && spec.max_chars && id < words.size(); ++id) {
    const int32_t texts = totals[spec.buckets + id];
    for (int64_t i = 0, size = texts ? makers[0].char_ngrams_of(words.word(id)) : 0; i < size; ++i) {
      int32_t& total = totals[makers[0].keys()[i]];
      total = int32_t(std::min<int64_t>(int64_t(total) + texts, 1 << 30));
    }
  }
  return totals;
}

}  // namespace pyaan
