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
constexpr int32_t kMostCounted = 1 << 30;

void add_count(int32_t key, int32_t added, uint8_t* counts, int32_t* totals) {
  const int32_t count = counts[key] % kFlag + added;
  counts[key] = uint8_t(uint32_t(count) % kFlag);
  if (__builtin_expect(count >= kFlag, 0) && __atomic_load_n(totals + key, __ATOMIC_RELAXED) < kMostCounted)
    __atomic_fetch_add(totals + key, count / kFlag * kFlag, __ATOMIC_RELAXED);
}

void count_text(const int32_t* keys, int64_t size, bool once_per_text, uint8_t* counts, int32_t* totals) {
  // The first occurrence turns the flag into a count: no branch, and no set to clear.
  for (int64_t i = 0; once_per_text && i < size; ++i) counts[keys[i]] |= kFlag;
  for (int64_t i = 0; i < size; ++i)
    add_count(keys[i], counts[keys[i]] / kFlag | !once_per_text, counts, totals);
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
  const Vocabulary& words = corpus.lexicon().words();
  const auto add_up = [&](Range range) {
    int32_t* __restrict total = totals.data();
    for (int worker = 0; worker < counters; ++worker) {
      const uint8_t* __restrict count = counts[worker].data();
      for (int64_t key = range.begin; key < range.end; ++key) total[key] += count[key];
    }
  };
  add_up({spec.buckets, keys});
  int32_t* of_word = &totals[spec.buckets];
  for (int32_t id = 0; listed && id < words.size(); ++id) of_word[id] = listed[id] ? texts_of_word[id] : 0;
  // A word's character n-grams are in all of its texts.
  parallel_ranges(
      spec.folded && spec.max_chars ? words.size() : 0, 4096, counters, [&](Range ids, int worker) {
        for (auto id = int32_t(ids.begin); id < ids.end; ++id) {
          const int64_t size = of_word[id] ? makers[worker].char_ngrams_of(words.word(id)) : 0;
          for (int64_t i = 0; i < size; ++i)
            add_count(makers[worker].keys()[i], std::min(of_word[id], kMostCounted / 2 / kMostThreads),
                      counts[worker].data(), totals.data());
        }
      });
  parallel_ranges(spec.buckets, 1 << 19, threads, [&](Range range, int) { add_up(range); });
  return totals;
}

}  // namespace pyaan
