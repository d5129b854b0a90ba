#include "scbow/shortlists.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/parallel.h"
#include "base/random.h"
#include "cpu/rows.h"
#include "scbow/scores.h"

namespace pyaan {
namespace {

struct Scorer {
  Scores scores;
  std::vector<float> hidden, logits;

  std::vector<int32_t> rows;
  float scale;

  void list_rows(const Examples& examples, int64_t text) {
    const Range own = examples.of(text);
    rows.assign(examples.rows.data() + own.begin, examples.rows.data() + own.end);
    scale = examples.norms[text].scale;
    if (!examples.has_idf) return;
    size_t kept = 0;
    float kept_idf_squared = 0, all_idf_squared = 0;
    for (const int32_t row : rows) {
      rows[kept] = row;
      const bool stays = !examples.barely_kept[row];
      all_idf_squared += examples.idf_squared[row];
      kept_idf_squared += examples.idf_squared[row] * stays;
      kept += stays;
    }
    rows.resize(kept);
    scale = kept ? scale * std::sqrt(all_idf_squared / kept_idf_squared) : 0;
  }

  void score(const Parameters& parameters, const BaseScores& bias) {
    const auto count = int64_t(rows.size());
    if (parameters.sparse) return scores.compute(*parameters.sparse, bias, rows.data(), count, scale);
    const auto classes = int64_t(bias.ranking.size()), width = parameters.width;
    hidden.resize(padded(width));
    row_kernels().f32.sum(parameters.table, row_stride(width), rows.data(), count, nullptr, hidden.data());
    logits = bias.values;
    for (int64_t c = 0; c < classes; ++c) {
      const float* output = parameters.output ? parameters.output + c * width : nullptr;
      logits[c] +=
          scale * (output ? std::transform_reduce(output, output + width, hidden.data(), 0.f) : hidden[c]);
    }
    scores.view(logits.data(), classes);
  }
};

}  // namespace

Shortlists shortlists(const Examples& examples, const Parameters& parameters, int64_t classes,
                      const std::vector<int64_t>& texts, int64_t best, int64_t sampled) {
  const auto count = int64_t(texts.size()), width = best + sampled;
  Shortlists lists{std::vector<int32_t>(count * width), std::vector<float>(count * width, NAN),
                   std::vector<float>(count * width, 1), std::vector<float>(count)};
  const BaseScores bias(parameters.bias, classes);
  PerThread<Scorer> scorers(examples.shards);
  parallel_ranges(count, 128, examples.shards, [&](Range part, int worker) {
    Scores& scores = scorers[worker].scores;
    for (int64_t i = part.begin; i < part.end; ++i) {
      scorers[worker].list_rows(examples, texts[i]);
      scorers[worker].score(parameters, bias);
      lists.scales[i] = scorers[worker].scale;
      std::vector<Scored>& listed = scores.list();
      scores.top(best, -HUGE_VALF, listed);
      if (int64_t(listed.size()) < best) continue;  // The scores were not numbers.
      const Scored last = listed.back();
      const auto start = int64_t(Random(0, texts[i]).below(classes));
      for (int64_t place = 0; place < sampled; ++place) {
        const auto label = int32_t((start + place * classes / sampled) % classes);
        listed.push_back({label, scores.of(label)});
        lists.counts[i * width + best + place] = last < listed.back() ? float(classes) / float(sampled) : 0;
      }
      for (int64_t place = 0; place < width; ++place) {
        lists.labels[i * width + place] = listed[place].label;
        lists.logits[i * width + place] = listed[place].score;
      }
    }
  });
  return lists;
}

}  // namespace pyaan
