// One pass over the texts, ordered by label and cell, counts the pairs of texts that share a feature: when
// a feature turns up, it makes a pair with each earlier text of the cell, or label, that had it.
#include "scbow/adversary/clustering.h"

#include <algorithm>
#include <utility>

#include "base/buffer.h"
#include "base/parallel.h"

namespace pyaan {
namespace {

struct Tally {
  double excess_pairs;
  int64_t last;  // The place in the order of the last text that had the feature, from 1.
  int32_t in_cell, in_label, texts;
};

// Per label, the chance that two of its texts share a cell.
std::vector<double> chance_of_sharing(const Cells& cells) {
  std::vector<double> sizes(cells.size());
  for (const int32_t cell : cells.of_text) {
    if (cell != kNoCell) ++sizes[cell];
  }
  const size_t labels = cells.size() ? *std::max_element(cells.label.begin(), cells.label.end()) + 1 : 0;
  std::vector<double> chance(labels), texts(labels);
  for (int64_t cell = 0; cell < cells.size(); ++cell) {
    chance[cells.label[cell]] += sizes[cell] * (sizes[cell] - 1);
    texts[cells.label[cell]] += sizes[cell];
  }
  for (size_t label = 0; label < labels; ++label)
    chance[label] /= std::max(texts[label] * (texts[label] - 1), 1.0);
  return chance;
}

// By counting, since a comparison sort of many millions could not be interrupted.
std::vector<int64_t> by_label_and_cell(const Cells& cells) {
  std::vector<int32_t> ranked(cells.size());
  for (int32_t cell = 0; cell < cells.size(); ++cell) ranked[cell] = cell;
  std::stable_sort(ranked.begin(), ranked.end(),
                   [&](int32_t a, int32_t b) { return cells.label[a] < cells.label[b]; });
  std::vector<int64_t> next(cells.size());
  for (const int32_t cell : cells.of_text) {
    if (cell != kNoCell) ++next[cell];
  }
  int64_t total = 0;
  for (const int32_t cell : ranked) total += std::exchange(next[cell], total);
  std::vector<int64_t> order(total);
  for (size_t text = 0; text < cells.of_text.size(); ++text) {
    if (cells.of_text[text] != kNoCell) order[next[cells.of_text[text]]++] = int64_t(text);
  }
  return order;
}

}  // namespace

std::vector<float> source_clustering(const Examples& examples, const Cells& cells) {
  const std::vector<double> chance = chance_of_sharing(cells);
  const std::vector<int64_t> order = by_label_and_cell(cells);
  const Buffer<Tally> tallies(examples.table_rows());
  const int32_t* rows = examples.rows.data();
  run_team(examples.shards, [&](Team& team, int shard) {
    int32_t cell = kNoCell, label = -1;
    int64_t cell_start = 0, label_start = 0, place = 0;
    for (const int64_t text : order) {
      if (++place % 256 == 0) team.poll();
      if (std::exchange(cell, cells.of_text[text]) != cells.of_text[text]) cell_start = place;
      if (std::exchange(label, cells.label[cell]) != cells.label[cell]) label_start = place;
      const Range own = examples.of(text, shard);
      for (int64_t at = own.begin; at < own.end; ++at) {
        if (at + 8 < own.end) __builtin_prefetch(&tallies[rows[at + 8]]);
        Tally& tally = tallies[rows[at]];
        if (tally.last == place) continue;  // A repeat within the text.
        tally.in_cell *= tally.last >= cell_start;
        tally.in_label *= tally.last >= label_start;
        tally.excess_pairs += tally.in_cell++ - chance[label] * tally.in_label++;
        tally.last = place;
        ++tally.texts;
      }
    }
  });
  std::vector<float> clustering(examples.table_rows());
  for (int64_t row = 0; row < examples.table_rows(); ++row) {
    clustering[row] = float(2 * tallies[row].excess_pairs / std::max(tallies[row].texts, 1));
  }
  return clustering;
}

}  // namespace pyaan
