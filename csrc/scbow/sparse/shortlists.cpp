#include "scbow/sparse/shortlists.h"

#include <algorithm>
#include <cmath>

#include "base/parallel.h"

namespace pyaan {
namespace {

constexpr float kLowestEdge = 1.f / (1 << -kLowestOctave);

int bin_of(float logit) {
  if (!(logit > kLowestEdge)) return 0;
  return int(std::min(1 + kBinsPerOctave * std::log2(logit / kLowestEdge), kBins - 1.f));
}

void count_by_bin(Scores& scores, const Targets& targets, int64_t text, float* counts) {
  std::vector<Scored>& listed = scores.list();
  scores.above(kLowestEdge, listed);
  counts[0] = float(targets.classes - int64_t(listed.size()));
  for (const Scored& scored : listed) ++counts[bin_of(scored.score)];
  for (int64_t at = targets.offsets[text]; at < targets.offsets[text + 1]; ++at)
    ++counts[kBins + bin_of(scores.of(targets.labels[at]))];
}

// Lists the rows, and returns their scale.
float rows_if_new(const Examples& examples, int64_t text, std::vector<int32_t>& rows) {
  rows.clear();
  float kept_idf_squared = 0, all_idf_squared = 0;
  const Range own = examples.of(text);
  for (int64_t at = own.begin; at < own.end; ++at) {
    const int32_t row = examples.rows[at];
    all_idf_squared += examples.idf_squared[row];
    if (examples.barely_kept[row]) continue;
    rows.push_back(row);
    kept_idf_squared += examples.idf_squared[row];
  }
  return rows.empty() ? 0 : examples.scale[text] * std::sqrt(all_idf_squared / kept_idf_squared);
}

}  // namespace

Shortlists shortlists(const Examples& examples, const Targets& targets, const SparseTable& table,
                      const float* bias, const std::vector<int64_t>& texts, int64_t k,
                      const std::vector<float>& slopes) {
  const size_t count = texts.size(), width = slopes.empty() ? 2 * kBins : slopes.size();
  Shortlists lists{std::vector<int32_t>(count * k), std::vector<float>(count * k, NAN),
                   std::vector<float>(count * width)};
  const BaseScores base(bias, table.classes);
  PerThread<Scores> workers(examples.shards);
  parallel_ranges(int64_t(count), 64, examples.shards, [&](Range part, int worker) {
    Scores& scores = workers[worker];
    std::vector<int32_t> rows;
    for (int64_t i = part.begin; i < part.end; ++i) {
      const float scale = rows_if_new(examples, texts[i], rows);
      scores.compute(table, base, rows.data(), int64_t(rows.size()), scale);
      std::vector<Scored>& best = scores.list();
      scores.top(k, -HUGE_VALF, best);
      for (size_t place = 0; place < best.size(); ++place) {
        lists.labels[i * k + place] = best[place].label;
        lists.logits[i * k + place] = best[place].score;
      }
      float* summary = &lists.summary[i * width];
      if (slopes.empty()) count_by_bin(scores, targets, texts[i], summary);
      for (const float slope : slopes)
        *summary++ = std::exp(slope * lists.logits[i * k] - scores.log_sum_exp(slope));
    }
  });
  return lists;
}

}  // namespace pyaan
