// The texts are visited label by label, so a row needs only one running sum, and a heap of its best labels.
#include "scbow/csr_index.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "base/parallel.h"

namespace pyaan {
namespace {

constexpr int64_t kFewestMarked = 3, kRarestMark = 4;  // Texts, and one in how many.

struct Association {
  int32_t label;
  float weight;
};

struct alignas(32) RowAssociations {
  Association current;  // The label in hand, and its association so far.
  float weakest;        // Of those kept, once there is no more room.
  uint32_t start;
  int32_t size, room;
  int32_t texts;      // Of the label in hand that have the row,
  uint32_t last_use;  // and the place of the last one, from 1.
};

// A row and a label that it marks.
using Mark = std::pair<int32_t, int32_t>;

// Whether the label's texts have the row so much more often than others that it tells them apart, and chance
// would give that about once in thousands of labels.
bool marks(int32_t with_row, int64_t texts, double usual_share) {
  constexpr double kInAll = 6, kPerText = 0.2;  // The logarithm of the likelihood ratio.
  const double share = double(with_row) / double(texts), rest = std::max(1 - share, 1e-9);
  if (share <= usual_share) return false;
  const double per_text = share * std::log(share / usual_share) + rest * std::log(rest / (1 - usual_share));
  return per_text > std::max(kPerText, kInAll / double(texts));
}

struct Use {
  int64_t text;
  int32_t label;
  float association;
};

std::vector<Use> uses_by_label(const Examples& examples, const Targets& targets,
                               std::vector<int64_t>& sizes) {
  std::vector<int64_t> next(targets.classes + 1);
  for (int64_t text = 0; text < examples.size(); ++text) {
    for (int64_t at = targets.offsets[text]; targets.weight(text) && at < targets.offsets[text + 1]; ++at)
      ++next[targets.labels[at] + 1];
  }
  sizes.assign(next.begin() + 1, next.end());
  std::vector<float> favour(targets.classes);
  for (int64_t label = 0; label < targets.classes; ++label)
    favour[label] = 1 / std::sqrt(float(next[label + 1]));
  std::partial_sum(next.begin(), next.end(), next.begin());
  std::vector<Use> uses(next.back());
  for (int64_t text = 0; text < examples.size(); ++text) {
    if (text % 4096 == 0) poll_interrupt();
    for (int64_t at = targets.offsets[text]; targets.weight(text) && at < targets.offsets[text + 1]; ++at) {
      const int32_t label = targets.labels[at];
      uses[next[label]++] = {text, label, examples.norms[text].scale * favour[label]};
    }
  }
  return uses;
}

// For each row, the labels of the texts that list it, added up.
Buffer<int64_t> count_uses(const Examples& examples, const Targets& targets) {
  Buffer<int64_t> counts(examples.table_rows());
  const int32_t* rows = examples.rows.data();
  run_team(examples.shards, [&](Team& team, int shard) {
    for (int64_t text = 0; text < examples.size(); ++text) {
      if (text % 256 == 0) team.poll();
      const int64_t labels = targets.weight(text) ? targets.offsets[text + 1] - targets.offsets[text] : 0;
      const Range own = examples.of(text, shard);
      for (int64_t at = own.begin; at < own.end; ++at) counts[rows[at]] += labels;
    }
  });
  return counts;
}

void offer_current(RowAssociations& tally, Association* entries) {
  if (!(tally.current.weight > tally.weakest)) return;
  Association* heap = entries + tally.start;
  const int32_t size = tally.room;
  if (tally.size < size) {
    heap[tally.size++] = tally.current;
    if (tally.size < size) return;
    std::make_heap(heap, heap + size, [](Association a, Association b) { return a.weight > b.weight; });
  } else {
    int32_t place = 0;
    for (int32_t child = 1; child < size; place = child, child = 2 * child + 1) {
      child += heap[std::min(child + 1, size - 1)].weight < heap[child].weight;
      if (heap[child].weight >= tally.current.weight) break;
      heap[place] = heap[child];
    }
    heap[place] = tally.current;
  }
  tally.weakest = heap->weight;
}

// Returns the marks, in order. They are not among the associations.
std::vector<Mark> gather_associations(const Examples& examples, const Targets& targets, const int64_t* counts,
                                      RowAssociations* tallies, Association* entries) {
  std::vector<int64_t> sizes;
  const std::vector<Use> uses = uses_by_label(examples, targets, sizes);
  const int32_t* rows = examples.rows.data();
  PerThread<std::vector<Mark>> found(examples.shards);
  run_team(examples.shards, [&](Team& team, int shard) {
    const auto close_label = [&](int32_t row) {
      RowAssociations& tally = tallies[row];
      const int32_t label = tally.current.label;
      if (tally.texts >= kFewestMarked && tally.texts * kRarestMark >= sizes[label] &&
          marks(tally.texts, sizes[label], double(counts[row]) / double(uses.size()))) {
        found[shard].emplace_back(row, label);
      } else {
        offer_current(tally, entries);
      }
    };
    for (size_t i = 0; i < uses.size(); ++i) {
      if (i % 256 == 0) team.poll();
      if (i + 4 < uses.size()) {
        __builtin_prefetch(&examples.offsets[uses[i + 4].text * examples.shards + shard]);
        const Range later = examples.of(uses[i + 2].text, shard), next = examples.of(uses[i + 1].text, shard);
        for (int64_t at = later.begin; at < later.end; at += 16) __builtin_prefetch(rows + at);
        for (int64_t at = next.begin; at < next.end; ++at) __builtin_prefetch(&tallies[rows[at]]);
      }
      const auto [text, label, association] = uses[i];
      const Range own = examples.of(text, shard);
      for (int64_t at = own.begin; at < own.end; ++at) {
        RowAssociations& tally = tallies[rows[at]];
        if (tally.current.label != label) {
          close_label(rows[at]);
          tally.current = {label, 0}, tally.texts = 0;
        }
        tally.current.weight += association;
        tally.texts += std::exchange(tally.last_use, uint32_t(i + 1)) != uint32_t(i + 1);
      }
    }
    const Range own = share(examples.table_rows(), shard, examples.shards);
    for (int64_t row = own.begin; row < own.end; ++row) close_label(int32_t(row));
    std::sort(found[shard].begin(), found[shard].end());
  });
  std::vector<Mark> all;
  for (int shard = 0; shard < examples.shards; ++shard)
    all.insert(all.end(), found[shard].begin(), found[shard].end());
  return all;
}

void fill_up(std::vector<uint32_t>& sizes, const int64_t* counts, int64_t classes,
             const CsrOptions& options) {
  std::vector<int32_t> rows;
  for (size_t row = 0; row < sizes.size(); ++row) {
    if (int64_t(sizes[row]) >= options.full_from) rows.push_back(int32_t(row));
  }
  const auto last = rows.begin() + std::min(int64_t(rows.size()), options.most_full);
  std::nth_element(rows.begin(), last, rows.end(),
                   [&](int32_t a, int32_t b) { return counts[a] > counts[b]; });
  for (auto row = rows.begin(); row < last; ++row) sizes[*row] = uint32_t(classes);
}

void check_size(int64_t entries) {
  if (entries > INT32_MAX) throw std::invalid_argument("there are too many features: raise min_count");
}

}  // namespace

CsrIndex find_csr_index(const Examples& examples, const Targets& targets, const CsrOptions& options) {
  const int64_t rows = examples.table_rows();
  const Buffer<RowAssociations> tallies(rows);
  const Buffer<int64_t> counts = count_uses(examples, targets);
  int64_t room = 0;
  for (int64_t row = 0; row < rows; room += tallies[row++].room) {
    tallies[row].start = uint32_t(room);
    tallies[row].room = int32_t(std::min<int64_t>(counts[row], options.labels_per_feature));
  }
  check_size(room);
  const Buffer<Association> entries(room);
  const std::vector<Mark> marked =
      gather_associations(examples, targets, counts.data(), tallies.data(), entries.data());

  std::vector<uint32_t> sizes(rows);
  for (int64_t row = 0; row < rows; ++row) sizes[row] = tallies[row].size;
  for (const Mark& mark : marked) ++sizes[mark.first];
  fill_up(sizes, counts.data(), targets.classes, options);
  CsrIndex csr_index{Buffer<uint32_t>(rows + 1), {}};
  int64_t total = 0;
  for (int64_t row = 0; row < rows; ++row) csr_index.starts[row + 1] = uint32_t(total += sizes[row]);
  check_size(total);
  csr_index.labels = Buffer<int32_t>(total);
  parallel_ranges(rows, 4096, examples.shards, [&](Range part, int) {
    auto mark = std::lower_bound(marked.begin(), marked.end(), Mark(part.begin, 0));
    for (int64_t row = part.begin; row < part.end; ++row) {
      const RowAssociations& tally = tallies[row];
      int32_t *const labels = csr_index.labels.data() + csr_index.starts[row], *end = labels;
      for (; mark != marked.end() && mark->first == row; ++mark) *end++ = mark->second;
      for (int32_t i = 0; i < tally.size; ++i) *end++ = entries[tally.start + i].label;
      sizes[row] < targets.classes ? std::sort(labels, end) : std::iota(labels, labels + targets.classes, 0);
    }
  });
  return csr_index;
}

}  // namespace pyaan
