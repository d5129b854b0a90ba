// One pass over the texts, ordered by label and group, counts the pairs of texts that share a feature: when
// a feature turns up, it makes a pair with each earlier text of the group, or label, that had it.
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
  int32_t in_group, in_label, texts;
};

// Per label, the chance that two of its texts share a group.
std::vector<double> chance_of_sharing(const SourceGroups& groups) {
  std::vector<double> sizes(groups.size());
  for (const int32_t group : groups.of_text) {
    if (group != kNoGroup) ++sizes[group];
  }
  const size_t labels = groups.size() ? *std::max_element(groups.label.begin(), groups.label.end()) + 1 : 0;
  std::vector<double> chance(labels), texts(labels);
  for (int64_t group = 0; group < groups.size(); ++group) {
    chance[groups.label[group]] += sizes[group] * (sizes[group] - 1);
    texts[groups.label[group]] += sizes[group];
  }
  for (size_t label = 0; label < labels; ++label)
    chance[label] /= std::max(texts[label] * (texts[label] - 1), 1.0);
  return chance;
}

// By counting, since a comparison sort of many millions could not be interrupted.
std::vector<int64_t> by_label_and_group(const SourceGroups& groups) {
  std::vector<int32_t> ranked(groups.size());
  for (int32_t group = 0; group < groups.size(); ++group) ranked[group] = group;
  std::stable_sort(ranked.begin(), ranked.end(),
                   [&](int32_t a, int32_t b) { return groups.label[a] < groups.label[b]; });
  std::vector<int64_t> next(groups.size());
  for (const int32_t group : groups.of_text) {
    if (group != kNoGroup) ++next[group];
  }
  int64_t total = 0;
  for (const int32_t group : ranked) total += std::exchange(next[group], total);
  std::vector<int64_t> order(total);
  for (size_t text = 0; text < groups.of_text.size(); ++text) {
    if (groups.of_text[text] != kNoGroup) order[next[groups.of_text[text]]++] = int64_t(text);
  }
  return order;
}

}  // namespace

std::vector<float> source_clustering(const Examples& examples, const SourceGroups& groups) {
  const std::vector<double> chance = chance_of_sharing(groups);
  const std::vector<int64_t> order = by_label_and_group(groups);
  const Buffer<Tally> tallies(examples.table_rows());
  const int32_t* rows = examples.rows.data();
  run_team(examples.shards, [&](Team& team, int shard) {
    int32_t group = kNoGroup, label = -1;
    int64_t group_start = 0, label_start = 0, place = 0;
    for (const int64_t text : order) {
      if (++place % 256 == 0) team.poll();
      if (std::exchange(group, groups.of_text[text]) != groups.of_text[text]) group_start = place;
      if (std::exchange(label, groups.label[group]) != groups.label[group]) label_start = place;
      const Range own = examples.of(text, shard);
      for (int64_t at = own.begin; at < own.end; ++at) {
        if (at + 8 < own.end) __builtin_prefetch(&tallies[rows[at + 8]]);
        Tally& tally = tallies[rows[at]];
        if (tally.last == place) continue;  // A repeat within the text.
        tally.in_group *= tally.last >= group_start;
        tally.in_label *= tally.last >= label_start;
        tally.excess_pairs += tally.in_group++ - chance[label] * tally.in_label++;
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
