// Two passes over the word ids: one counts the keys, the other turns them into rows. Hashing twice is
// cheaper than storing the keys in between.
#include "scbow/examples.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <stdexcept>

#include "cpu/rows.h"
#include "scbow/counts.h"

namespace pyaan {
namespace {

constexpr int64_t kBlockTokens = 4096;
constexpr int64_t kBlocksPerThread = 64;
constexpr int kFewShards = 4;    // Up to here, a pass over a text for each is quicker than a counting sort.
constexpr int32_t kSingle = -2;  // In row_of_key, until the key's text is reached.

struct Counted {
  int32_t key;
  uint32_t count;
};

class Builder {
 public:
  Builder(const Corpus& corpus, const FeatureSpec& spec, const ExampleOptions& options, int threads,
          Examples& out)
      : corpus_(corpus),
        spec_(spec),
        options_(options),
        threads_(threads),
        key_count_(spec.buckets + int64_t(corpus.lexicon().words().size())),
        listed_(options.listed.empty() ? nullptr : options.listed.data()),
        blocks_(corpus.blocks(kBlockTokens)),
        makers_(threads, spec),
        out_(out) {}

  void build() {
    out_.row_of_key = count_keys(corpus_, spec_, listed_, options_.texts_of_word.data(),
                                 options_.times.empty() ? nullptr : options_.times.data(), threads_);
    number_rows(select_keys());
    find_rows();
  }

 private:
  struct alignas(64) Block {
    std::vector<int32_t> rows, singles;
    std::vector<int64_t> shard_sizes, single_ends, next_place;
    std::vector<Examples::Norm> norms;
    int64_t start;  // Among all blocks' rows.
    const int32_t* data() const { return rows.data(); }
    size_t size() const { return rows.size(); }
  };

  float known_idf_squared(int64_t key) const {
    return size_t(key) < options_.known_idf_squared.size() ? options_.known_idf_squared[key] : 0;
  }

  // The count from which a key gets a row of its own.
  int32_t least_count(int64_t key) const {
    if (key >= spec_.buckets) return options_.min_count;
    if (!spec_.idf) return options_.merge_singles ? 2 : 1;
    // The character n-grams of a word that only just qualifies would merely repeat it.
    return options_.min_count +
           (spec_.is_char_ngram(key) && options_.min_count > 1 && options_.min_count < INT32_MAX);
  }

  // Returns the keys that get a row of their own, in parts. row_of_key comes with the counts, and is left
  // with kNoRow or kSingle.
  std::vector<std::vector<Counted>> select_keys() {
    constexpr int64_t kPart = 1 << 15;
    std::vector<std::vector<Counted>> parts((key_count_ + kPart - 1) / kPart);
    PerThread<std::vector<Counted>> scratch(threads_, size_t(kPart));
    parallel_for(int64_t(parts.size()), threads_, [&](int64_t part, int worker) {
      const int32_t begin = int32_t(part * kPart), end = int32_t(std::min(begin + kPart, key_count_));
      const int32_t merged_below = options_.merge_singles ? spec_.buckets : 0;
      const bool continues = !options_.known_idf_squared.empty();
      int32_t* count = out_.row_of_key.data();
      Counted *const first = scratch[worker].data(), *last = first;
      int32_t key = begin;
      for (const int32_t kind_end : {spec_.first_char_bucket(), spec_.buckets, end}) {
        for (const int32_t least = least_count(key), stop = std::min(kind_end, end); key < stop; ++key) {
          *last = {key, uint32_t(count[key])};
          last += listed_ && key >= spec_.buckets
                      ? listed_[key - spec_.buckets] != 0
                      : (count[key] >= least) | (continues && known_idf_squared(key) > 0);
        }
      }
      parts[part].assign(first, last);
      for (key = begin; key < end; ++key)
        count[key] = ((key < merged_below) & (count[key] == 1)) ? kSingle : kNoRow;
    });
    return parts;
  }

  // Rows go from frequent to rare, so that the frequent ones share cache lines and stay in the cache. They
  // are dealt to the shards in turn, which gives each shard the same work and a range of its own.
  void number_rows(const std::vector<std::vector<Counted>>& parts) {
    const auto rarity = [](const Counted& counted) { return __builtin_clz(counted.count | 1); };
    std::vector<std::array<int64_t, 32>> next(parts.size());
    parallel_for(int64_t(parts.size()), threads_, [&](int64_t part, int) {
      for (const Counted& counted : parts[part]) ++next[part][rarity(counted)];
    });
    int64_t total = 0;
    for (int level = 0; level < 32; ++level) {
      for (auto& of_part : next) total += std::exchange(of_part[level], total);
    }
    const uint32_t shards = out_.shards;
    rows_per_shard_ = int32_t(std::max<int64_t>((total + shards - 1) / shards, 1));
    out_.first_merged_row = int64_t(rows_per_shard_) * shards;
    out_.idf_squared.assign(out_.first_merged_row, 1);
    out_.barely_kept.resize(spec_.idf ? out_.first_merged_row : 0);

    const std::vector<int32_t>& times = options_.times;
    const auto texts = float(std::accumulate(times.begin(), times.end(),
                                             options_.earlier_texts + (times.empty() ? corpus_.size() : 0)));
    const auto idf_squared_of = [&](uint32_t count) {
      return std::pow(std::log((1 + texts) / (1 + std::min(float(count), texts))) + 1,
                      2 * options_.idf_power);
    };
    std::array<float, 256> usual_idf_squared;
    for (uint32_t count = 0; count < usual_idf_squared.size(); ++count)
      usual_idf_squared[count] = idf_squared_of(count);
    parallel_for(int64_t(parts.size()), threads_, [&](int64_t part, int) {
      for (const Counted& counted : parts[part]) {
        const auto rank = uint32_t(next[part][rarity(counted)]++);
        const int32_t row = out_.row_of_key[counted.key] =
            int32_t(rank % shards * rows_per_shard_ + rank / shards);
        if (!spec_.idf) continue;
        const bool is_anyway = listed_ && counted.key >= spec_.buckets &&
                               listed_[counted.key - spec_.buckets] == ExampleOptions::kAnyway;
        out_.barely_kept[row] = counted.count == uint32_t(least_count(counted.key)) && !is_anyway &&
                                known_idf_squared(counted.key) == 0;
        const float weight = spec_.is_char_ngram(counted.key) ? options_.char_weight : 1;
        const float idf_squared = counted.count < usual_idf_squared.size() ? usual_idf_squared[counted.count]
                                                                           : idf_squared_of(counted.count);
        out_.idf_squared[row] = known_idf_squared(counted.key) > 0 ? known_idf_squared(counted.key)
                                                                   : weight * weight * idf_squared;
      }
    });
  }

  // Sets the singles aside, and drops the words that were too rare, which fastText does not count.
  int64_t without_rowless(int32_t* keys, int64_t size, std::vector<int32_t>& singles) const {
    const size_t before = singles.size();
    singles.resize(before + size + 1);
    int32_t* single = singles.data() + before;
    int64_t kept = 0;
    for (int64_t i = 0; i < size; ++i) __builtin_prefetch(&out_.row_of_key[keys[i]]);
    for (int64_t i = 0; i < size; ++i) {
      const int32_t row = out_.row_of_key[*single = keys[i]];
      keys[kept] = row;
      kept += row >= 0;
      single += row == kSingle;
    }
    singles.resize(single - singles.data());
    return kept;
  }

  void append_by_shard(const int32_t* rows, int64_t count, Block& block) const {
    if (out_.shards == 1) {
      block.rows.insert(block.rows.end(), rows, rows + count);
      return block.shard_sizes.push_back(count);
    }
    const size_t start = block.rows.size();
    block.rows.resize(start + count + 1);
    int32_t* out = block.rows.data() + start;
    if (out_.shards > kFewShards) {
      const auto shard_of = [&](int32_t row) { return uint32_t(row) / uint32_t(rows_per_shard_); };
      block.shard_sizes.resize(block.shard_sizes.size() + out_.shards);
      int64_t* sizes = &block.shard_sizes.back() + 1 - out_.shards;
      for (int64_t i = 0; i < count; ++i) ++sizes[shard_of(rows[i])];
      block.next_place.resize(out_.shards);
      std::exclusive_scan(sizes, sizes + out_.shards, block.next_place.begin(), int64_t(0));
      for (int64_t i = 0; i < count; ++i) out[block.next_place[shard_of(rows[i])]++] = rows[i];
      return block.rows.pop_back();
    }
    for (int shard = 0; shard < out_.shards; ++shard) {
      const int32_t first = shard * rows_per_shard_, width = rows_per_shard_;
      const int32_t* const begin = out;
      for (int64_t i = 0; i < count; ++i) {
        *out = rows[i];
        out += uint32_t(rows[i] - first) < uint32_t(width);
      }
      block.shard_sizes.push_back(out - begin);
    }
    block.rows.pop_back();
  }

  void fill(Block& block, Range texts, KeyMaker& maker, RowMap::Scratch& scratch) const {
    block.rows.clear();
    block.singles.clear();
    block.shard_sizes.clear();
    block.single_ends.clear();
    block.norms.clear();
    for (int64_t text = texts.begin; text < texts.end; ++text) {
      const int64_t size = maker.from_ids(corpus_.words(text), corpus_.lexicon(), listed_);
      if (spec_.idf) {
        const RowMap::Found found = map_->find(maker.keys(), size, scratch);
        append_by_shard(found.rows, found.count, block);
        const float* idf_squared = out_.idf_squared.data();
        float listed = 0;
        row_kernels().f32.sum(idf_squared, 1, found.rows, found.count, nullptr, &listed);
        block.norms.push_back(
            {found.scale, map_->squared_length(found, idf_squared, scratch) / std::max(listed, 1e-9f)});
        continue;
      }
      const auto singles_before = int64_t(block.singles.size());
      const int64_t count = without_rowless(maker.keys(), size, block.singles);
      const int64_t singles = int64_t(block.singles.size()) - singles_before;
      append_by_shard(maker.keys(), count, block);
      block.norms.push_back({1.f / float(std::max<int64_t>(count + singles, 1)), 0});
      if (singles) {
        block.single_ends.push_back(int64_t(block.singles.size()));
        block.rows.push_back(kSingle);  // The last shard owns the merged rows.
        ++block.shard_sizes.back();
      }
    }
  }

  void merge_singles(Block& block) {
    auto place = block.rows.begin();
    int64_t begin = 0;
    for (const int64_t end : block.single_ends) {
      place = std::find(place, block.rows.end(), kSingle);
      const int32_t row = *place = int32_t(out_.idf_squared.size());
      out_.idf_squared.push_back(float(end - begin));
      for (; begin < end; ++begin) out_.row_of_key[block.singles[begin]] = row;
    }
  }

  void find_rows() {
    if (spec_.idf) {
      map_.emplace(out_.row_of_key.data(), key_count_, out_.idf_squared.data(), out_.table_rows(),
                   spec_.counts_repeats ? RowPooling::tf_idf : RowPooling::idf, threads_);
      map_->fold_char_ngrams(spec_, corpus_.lexicon().words(), threads_);
    }
    PerThread<RowMap::Scratch> scratch(threads_);
    std::vector<Block> wave;
    std::vector<std::vector<int64_t>> offsets{{0}};
    out_.offsets.append_all(offsets, 1);
    for (size_t first = 0; first < blocks_.size(); first += wave.size()) {
      wave.resize(std::min<size_t>(blocks_.size() - first, kBlocksPerThread * threads_));
      parallel_for(int64_t(wave.size()), threads_, [&](int64_t i, int worker) {
        fill(wave[i], blocks_[first + i], makers_[worker], scratch[worker]);
      });
      int64_t start = out_.rows.size();
      for (Block& block : wave) {
        merge_singles(block);
        block.start = std::exchange(start, start + int64_t(block.size()));
        out_.norms.append(block.norms.data(), int64_t(block.norms.size()));
      }
      out_.rows.append_all(wave, threads_);
      // With many shards and short texts, the offsets are as large as the rows.
      offsets.resize(wave.size());
      parallel_for(int64_t(wave.size()), out_.shards > kFewShards ? threads_ : 1, [&](int64_t i, int) {
        const std::vector<int64_t>& sizes = wave[i].shard_sizes;
        offsets[i].resize(sizes.size());
        std::inclusive_scan(sizes.begin(), sizes.end(), offsets[i].begin(), std::plus(), wave[i].start);
      });
      out_.offsets.append_all(offsets, threads_);
    }
  }

  const Corpus& corpus_;
  const FeatureSpec& spec_;
  const ExampleOptions& options_;
  const int threads_;
  const int64_t key_count_;
  const uint8_t* const listed_;
  const std::vector<Range> blocks_;
  PerThread<KeyMaker> makers_;
  Examples& out_;
  int32_t rows_per_shard_ = 0;
  std::optional<RowMap> map_;
};

}  // namespace

Examples::Examples(const Corpus& corpus, const FeatureSpec& spec, const ExampleOptions& options, int threads)
    : shards(options.shards),
      has_idf(spec.idf),
      spill(corpus.spill()),
      rows(spill),
      offsets(spill),
      norms(spill) {
  spec.validate();
  if (!corpus.size() || !corpus.has_ids()) throw std::invalid_argument("there are no texts to train on");
  if (shards < 1 || options.min_count < 1 || options.texts_of_word.size() < options.listed.size() ||
      (!options.times.empty() && int64_t(options.times.size()) != corpus.size()) ||
      (!options.listed.empty() && options.listed.size() != size_t(corpus.lexicon().words().size())) ||
      (options.merge_singles && (spec.idf || !options.known_idf_squared.empty()))) {
    throw std::invalid_argument("Examples: the options do not go together");
  }
  Builder(corpus, spec, options, threads, *this).build();
}

Examples::Likeness Examples::likeness(const float* weights, const float* idf_squared) const {
  constexpr int64_t kSampled = 48;
  std::vector<int64_t> texts;
  for (int64_t i = 0, text = 0; i < kSampled; ++i) {
    text = std::max(text, size() * i / kSampled);
    while (text < size() && weights && weights[text] == 0) ++text;
    if (text < size()) texts.push_back(text++);
  }
  const Buffer<float> vector(table_rows());
  std::vector<double> squared_lengths;
  double sum = 0, squares = 0, pairs = 1e-9;
  for (size_t i = 0; i < texts.size(); ++i) {
    const Range own = of(texts[i]);
    for (int64_t at = own.begin; at < own.end; ++at) vector[rows[at]] += idf_squared[rows[at]];
    const auto product_with = [&](int64_t text) {
      float product;
      row_kernels().f32.sum(vector.data(), 1, rows.data() + of(text).begin, of(text).size(), nullptr,
                            &product);
      return double(product) * norms[texts[i]].scale * norms[text].scale;
    };
    squared_lengths.push_back(product_with(texts[i]) + 1e-12);
    for (size_t j = 0; j < i; ++j, ++pairs) {
      const double product = product_with(texts[j]);
      sum += product;
      squares += product * product / (squared_lengths[i] * squared_lengths[j]);
    }
    for (int64_t at = own.begin; at < own.end; ++at) vector[rows[at]] = 0;
  }
  return {sum / pairs + 1e-12, std::sqrt(squares / pairs) + 1e-12};
}

}  // namespace pyaan
