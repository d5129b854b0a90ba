// The texts are visited label by label, so a row needs only one running sum, and a heap of its best labels.
#include "scbow/sparse/csr_index.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "base/parallel.h"

namespace pyaan {
namespace {

struct Association {
  int32_t label;
  float weight;
};

struct alignas(32) RowAssociations {
  Association current;  // The label in hand, and its association so far.
  float weakest;        // Of those kept, once there is no more room.
  uint32_t start;
  int32_t size, room;
};

struct Use {
  int64_t text;
  int32_t label;
  float association;
};

std::vector<Use> uses_by_label(const Examples& examples, const Targets& targets) {
  std::vector<int64_t> next(targets.classes + 1);
  for (int64_t at = 0; at < targets.offsets[examples.size()]; ++at) ++next[targets.labels[at] + 1];
  std::vector<float> favour(targets.classes);
  for (int64_t label = 0; label < targets.classes; ++label)
    favour[label] = 1 / std::sqrt(float(next[label + 1]));
  std::partial_sum(next.begin(), next.end(), next.begin());
  std::vector<Use> uses(next.back());
  for (int64_t text = 0; text < examples.size(); ++text) {
    if (text % 4096 == 0) poll_interrupt();
    for (int64_t at = targets.offsets[text]; at < targets.offsets[text + 1]; ++at) {
      const int32_t label = targets.labels[at];
      uses[next[label]++] = {text, label, targets.weight(text) * examples.scale[text] * favour[label]};
    }
  }
  return uses;
}

// Gives each row room for as many associations as it can have, and returns the room in all.
int64_t make_room(const Examples& examples, const Targets& targets, int32_t most, RowAssociations* tallies) {
  const Buffer<int32_t> room(examples.table_rows());
  const int32_t* rows = examples.rows.data();
  run_team(examples.shards, [&](Team& team, int shard) {
    for (int64_t text = 0; text < examples.size(); ++text) {
      if (text % 256 == 0) team.poll();
      const auto labels = int32_t(targets.offsets[text + 1] - targets.offsets[text]);
      const Range own = examples.of(text, shard);
      for (int64_t at = own.begin; at < own.end; ++at)
        room[rows[at]] = std::min(room[rows[at]] + labels, most);
    }
  });
  int64_t total = 0;
  for (int64_t row = 0; row < examples.table_rows(); total += room[row++]) {
    tallies[row].start = uint32_t(total);
    tallies[row].room = room[row];
  }
  return total;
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

void gather_associations(const Examples& examples, const std::vector<Use>& uses, RowAssociations* tallies,
                         Association* entries) {
  const int32_t* rows = examples.rows.data();
  run_team(examples.shards, [&](Team& team, int shard) {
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
          offer_current(tally, entries);
          tally.current = {label, 0};
        }
        tally.current.weight += association;
      }
    }
  });
  parallel_ranges(examples.table_rows(), 4096, examples.shards, [&](Range part, int) {
    for (int64_t row = part.begin; row < part.end; ++row) offer_current(tallies[row], entries);
  });
}

// The number of associations from which a row is full.
int32_t fullness(const Buffer<RowAssociations>& tallies, const CsrOptions& options) {
  std::vector<int64_t> rows_with(options.labels_per_feature + 1);
  for (int64_t row = 0; row < tallies.size(); ++row) ++rows_with[tallies[row].size];
  int32_t associations = options.labels_per_feature;
  for (int64_t full = 0;
       associations >= options.full_from && (full += rows_with[associations]) <= options.most_full;)
    --associations;
  return associations + 1;
}

void check_size(int64_t entries) {
  if (entries > INT32_MAX) throw std::invalid_argument("there are too many features: raise min_count");
}

}  // namespace

CsrIndex find_csr_index(const Examples& examples, const Targets& targets, const CsrOptions& options) {
  const int64_t rows = examples.table_rows();
  const Buffer<RowAssociations> tallies(rows);
  const int64_t room = make_room(examples, targets, options.labels_per_feature, tallies.data());
  check_size(room);
  const Buffer<Association> entries(room);
  gather_associations(examples, uses_by_label(examples, targets), tallies.data(), entries.data());

  const int32_t full_from = fullness(tallies, options);
  CsrIndex csr_index{std::vector<uint32_t>(rows + 1), {}};
  int64_t total = 0;
  for (int64_t row = 0; row < rows; ++row) {
    total += tallies[row].size < full_from ? tallies[row].size : targets.classes;
    csr_index.starts[row + 1] = uint32_t(total);
  }
  check_size(total);
  csr_index.labels.resize(total);
  parallel_ranges(rows, 4096, examples.shards, [&](Range part, int) {
    for (int64_t row = part.begin; row < part.end; ++row) {
      const RowAssociations& tally = tallies[row];
      int32_t* labels = csr_index.labels.data() + csr_index.starts[row];
      if (tally.size >= full_from) {
        std::iota(labels, labels + targets.classes, 0);
        continue;
      }
      for (int32_t i = 0; i < tally.size; ++i) labels[i] = entries[tally.start + i].label;
      std::sort(labels, labels + tally.size);
    }
  });
  return csr_index;
}

}  // namespace pyaan
