#include "scbow/profile.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

namespace pyaan {
namespace {

constexpr int64_t kSampledTokens = 1 << 17, kTokensOfText = 256;
// The share of new words falls as about this power of a corpus's size, in most languages (Heaps' law).
constexpr double kNewWordDecay = 0.4;

uint64_t hash_text(const Corpus& corpus, int64_t text) {
  const int32_t* ids = corpus.ids(text);
  auto hash = uint64_t(corpus.length(text));
  for (int64_t i = 0, size = std::min(corpus.length(text), kTokensOfText); i < size; ++i)
    hash = extend_ngram(hash, uint32_t(ids[i]));
  return hash;
}

// Steps by the golden ratio, so that any first few texts are spread evenly, and no period in the data
// matters.
class Spread {
 public:
  explicit Spread(int64_t size) : size_(size), step_(int64_t(0.6180339887 * double(size))) {
    while (std::gcd(step_, size_) != 1) ++step_;
  }
  int64_t next() { return at_ = (at_ + step_) % size_; }

 private:
  int64_t size_, step_, at_ = 0;
};

}  // namespace

Profile profile_of(const Corpus& corpus) {
  const Vocabulary& words = corpus.lexicon().words();
  std::unordered_map<uint64_t, int64_t> distinct;
  std::vector<int64_t> lengths;
  std::vector<uint8_t> counts(words.size());
  double bytes = 1, new_bytes = 0;
  int64_t sampled = 0, tokens_read = 0;
  for (Spread spread(corpus.size()); sampled < corpus.size() && tokens_read < kSampledTokens; ++sampled) {
    const int64_t text = spread.next(), size = std::min(corpus.length(text), kTokensOfText);
    if (distinct[hash_text(corpus, text)]++) {
      ++tokens_read;
      continue;
    }
    tokens_read += size;
    lengths.push_back(corpus.length(text));
    // Good and Turing: words that were seen once are as common as words that were never seen.
    for (const int32_t* id = corpus.ids(text); id < corpus.ids(text) + size - 1; ++id) {
      const auto word_bytes = double(words.word(*id).size());
      bytes += word_bytes;
      new_bytes += word_bytes * ((counts[*id] == 0) - (counts[*id] == 1));
      counts[*id] += counts[*id] < 2;
    }
  }
  std::nth_element(lengths.begin(), lengths.begin() + lengths.size() / 2, lengths.end());
  const int64_t usual_length = lengths[lengths.size() / 2];
  const double read_share =
      double(sampled) / double(corpus.size()) * std::min(1.0, double(kTokensOfText) / double(usual_length));
  // Where nearly every word is new, as in codes, more text does not change that.
  const double new_share = new_bytes / bytes, decay = std::min(kNewWordDecay, 1 - new_share);
  return {usual_length, double(lengths.size()) / double(sampled), new_share * std::pow(read_share, decay)};
}

}  // namespace pyaan
