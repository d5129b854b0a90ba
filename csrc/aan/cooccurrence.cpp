#include "aan/cooccurrence.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <string>

#include "base/parallel.h"
#include "cpu/rows.h"

namespace pyaan {
namespace {

constexpr int kMaxWindow = 15;
constexpr int64_t kRowsPerTask = 64;
constexpr int64_t kPrefetchDistance = 8;

// One token's place, and how far its window reaches before a passage ends.
struct Occurrence {
  uint64_t position : 56;
  uint64_t before : 4;
  uint64_t after : 4;
};

// Grouped by word, so that a row is counted in one dense array instead of a hash table.
struct OccurrenceIndex {
  std::vector<int64_t> offsets;
  std::vector<Occurrence> occurrences;
};

struct WordTotals {
  std::vector<int64_t> count;
  std::vector<double> window_mass;
};

void check(const Passages& passages, int32_t vocabulary_size, const PmiSettings& settings) {
  if (vocabulary_size < 0 || settings.window < 1 || settings.window > kMaxWindow)
    throw std::invalid_argument("positive_pmi: expected a vocabulary and a window of 1 to " +
                                std::to_string(kMaxWindow));
  const int64_t* offsets = passages.offsets;
  if (passages.count < 0 || offsets[0] < 0 || offsets[passages.count] > passages.token_count ||
      !std::is_sorted(offsets, offsets + passages.count + 1))
    throw std::invalid_argument("positive_pmi: offsets must rise from 0 to at most " +
                                std::to_string(passages.token_count));
  const int32_t* end = passages.tokens + passages.token_count;
  if (passages.token_count > 0 && *std::max_element(passages.tokens, end) >= vocabulary_size)
    throw std::invalid_argument("positive_pmi: word ids must be below " + std::to_string(vocabulary_size));
}

template <class Visit>
void for_each_occurrence(const Passages& passages, int64_t window, Visit visit) {
  for (int64_t passage = 0; passage < passages.count; ++passage) {
    const int64_t begin = passages.offsets[passage], end = passages.offsets[passage + 1];
    for (int64_t position = begin; position < end; ++position) {
      if (passages.tokens[position] < 0) continue;
      visit(passages.tokens[position],
            Occurrence{static_cast<uint64_t>(position),
                       static_cast<uint64_t>(std::min(window, position - begin)),
                       static_cast<uint64_t>(std::min(window, end - 1 - position))});
    }
  }
}

WordTotals count_words(const Passages& passages, int32_t vocabulary_size, int window) {
  double reach[kMaxWindow + 1] = {0};
  for (int distance = 1; distance <= window; ++distance)
    reach[distance] = reach[distance - 1] + 1.0 / distance;
  WordTotals totals{std::vector<int64_t>(vocabulary_size), std::vector<double>(vocabulary_size)};
  for_each_occurrence(passages, window, [&](int32_t word, Occurrence at) {
    ++totals.count[word];
    totals.window_mass[word] += reach[at.before] + reach[at.after];
  });
  return totals;
}

// The largest number of occurrences per word that keeps their total within the budget.
int64_t occurrence_cap(std::vector<int64_t> counts, int64_t budget) {
  std::sort(counts.begin(), counts.end());
  int64_t words_left = static_cast<int64_t>(counts.size());
  for (const int64_t count : counts) {
    if (count > budget / words_left) return std::max<int64_t>(1, budget / words_left);
    budget -= count;
    --words_left;
  }
  return INT64_MAX;
}

OccurrenceIndex index_occurrences(const Passages& passages, const std::vector<int64_t>& counts,
                                  const PmiSettings& settings) {
  const int64_t cap = occurrence_cap(counts, settings.max_occurrences);
  OccurrenceIndex index{std::vector<int64_t>(counts.size() + 1), {}};
  for (size_t word = 0; word < counts.size(); ++word)
    index.offsets[word + 1] = index.offsets[word] + std::min(counts[word], cap);
  index.occurrences.resize(index.offsets.back());

  // Bresenham's rule spreads exactly `cap` picks over a word's occurrences.
  std::vector<int64_t> next = index.offsets, credit(counts.size());
  for_each_occurrence(passages, settings.window, [&](int32_t word, Occurrence at) {
    if (counts[word] > cap) {
      if ((credit[word] += cap) < counts[word]) return;
      credit[word] -= counts[word];
    }
    index.occurrences[next[word]++] = at;
  });
  return index;
}

std::vector<float> inverse_context_shares(const std::vector<double>& masses, double exponent) {
  double total = 0;
  for (const double mass : masses) total += std::pow(mass, exponent);
  std::vector<float> inverses;
  inverses.reserve(masses.size());
  for (const double mass : masses)
    inverses.push_back(mass > 0 ? static_cast<float>(total / std::pow(mass, exponent)) : 0.f);
  return inverses;
}

// One worker's running counts of a word's neighbours.
class NeighbourCounter {
 public:
  explicit NeighbourCounter(int32_t vocabulary_size)
      : weights_(vocabulary_size), seen_(static_cast<size_t>(vocabulary_size) + 1) {}

  void count(const int32_t* tokens, const Occurrence* begin, const Occurrence* end) {
    for (const Occurrence* at = begin; at != end; ++at) {
      if (end - at > kPrefetchDistance) __builtin_prefetch(tokens + at[kPrefetchDistance].position);
      const int32_t* centre = tokens + at->position;
      const int before = at->before, after = at->after;
      for (int distance = 1; distance <= before; ++distance) add(centre[-distance], distance);
      for (int distance = 1; distance <= after; ++distance) add(centre[distance], distance);
    }
  }

  // Appends the counts to `rows` as a row of positive PMI, and starts afresh.
  void flush(const std::vector<float>& inverse_shares, SparseMatrix& rows) {
    double total = 0;
    for (size_t i = 0; i < seen_count_; ++i) total += weights_[seen_[i]];
    for (size_t i = 0; i < seen_count_; ++i) {
      const int32_t context = seen_[i];
      const float ratio = static_cast<float>(weights_[context] / total) * inverse_shares[context];
      weights_[context] = 0;
      if (ratio <= 1) continue;
      rows.columns.push_back(context);
      rows.values.push_back(std::log(ratio));
    }
    rows.offsets.push_back(static_cast<int64_t>(rows.columns.size()));
    seen_count_ = 0;
  }

 private:
  void add(int32_t context, int distance) {
    if (context < 0) return;
    // Whether a context is new is unpredictable, so it is listed without a branch.
    seen_[seen_count_] = context;
    seen_count_ += weights_[context] == 0;
    weights_[context] += 1.f / static_cast<float>(distance);
  }

  std::vector<float> weights_;
  std::vector<int32_t> seen_;
  alignas(64) size_t seen_count_ = 0;  // workers' counters sit side by side
};

SparseMatrix stack(std::vector<SparseMatrix> parts) {
  size_t entries = 0;
  for (const SparseMatrix& part : parts) entries += part.values.size();
  SparseMatrix whole{{0}, {}, {}};
  whole.columns.reserve(entries);
  whole.values.reserve(entries);
  for (SparseMatrix& part : parts) {
    const int64_t start = whole.offsets.back();
    for (int64_t row = 1; row <= part.size(); ++row) whole.offsets.push_back(start + part.offsets[row]);
    whole.columns.insert(whole.columns.end(), part.columns.begin(), part.columns.end());
    whole.values.insert(whole.values.end(), part.values.begin(), part.values.end());
    part = {};
  }
  return whole;
}

}  // namespace

SparseMatrix positive_pmi(const Passages& passages, int32_t vocabulary_size, const PmiSettings& settings,
                          int threads) {
  check(passages, vocabulary_size, settings);
  const WordTotals totals = count_words(passages, vocabulary_size, settings.window);
  const OccurrenceIndex index = index_occurrences(passages, totals.count, settings);
  const std::vector<float> inverse_shares =
      inverse_context_shares(totals.window_mass, settings.context_exponent);

  std::vector<SparseMatrix> parts((vocabulary_size + kRowsPerTask - 1) / kRowsPerTask);
  std::vector<NeighbourCounter> counters(std::max(threads, 1), NeighbourCounter(vocabulary_size));
  parallel_ranges(vocabulary_size, kRowsPerTask, threads, [&](Range words, int worker) {
    SparseMatrix rows{{0}, {}, {}};
    const Occurrence* occurrences = index.occurrences.data();
    for (int64_t word = words.begin; word < words.end; ++word) {
      counters[worker].count(passages.tokens, occurrences + index.offsets[word],
                             occurrences + index.offsets[word + 1]);
      counters[worker].flush(inverse_shares, rows);
    }
    parts[words.begin / kRowsPerTask] = std::move(rows);
  });
  return stack(std::move(parts));
}

SparseMatrix SparseMatrix::transposed() const {
  SparseMatrix result{std::vector<int64_t>(offsets.size()), std::vector<int32_t>(columns.size()),
                      std::vector<float>(values.size())};
  for (const int32_t column : columns) ++result.offsets[column + 1];
  std::partial_sum(result.offsets.begin(), result.offsets.end(), result.offsets.begin());
  std::vector<int64_t> next = result.offsets;
  for (int32_t row = 0; row < size(); ++row) {
    for (int64_t entry = offsets[row]; entry < offsets[row + 1]; ++entry) {
      const int64_t place = next[columns[entry]]++;
      result.columns[place] = row;
      result.values[place] = values[entry];
    }
  }
  return result;
}

void SparseMatrix::multiply(const float* dense, int64_t width, float* product, int threads) const {
  parallel_ranges(size(), kRowsPerTask, threads, [&](Range rows, int) {
    const auto sum = row_kernels().f32.sum;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const int64_t first = offsets[row], count = offsets[row + 1] - first;
      sum(dense, width, columns.data() + first, count, values.data() + first, product + row * width);
    }
  });
}

}  // namespace pyaan
