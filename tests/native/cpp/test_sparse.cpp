#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "base/layout.h"
#include "base/random.h"
#include "check.h"
#include "scbow/csr_index.h"
#include "scbow/predictor.h"
#include "scbow/shortlists.h"
#include "scbow/solver.h"

using namespace pyaan;

// With few labels all are swept, and with many only those of the rows are listed.
TEST(scores_answer_as_a_plain_list_would) {
  Random random(5);
  Scores scores;
  for (const int32_t classes : {700, 17, 33, 5000, 48}) {
    const std::vector<uint32_t> starts{0, 3, 3, 7};
    const std::vector<int32_t> labels{0, 5, classes - 1, 2, 5, 9, 16}, rows{2, 0, 1, 2};
    std::vector<float> weights(7), plain(classes);
    for (auto* values : {&weights, &plain}) {
      for (float& value : *values) value = random.within(1);
    }
    const BaseScores base(plain.data(), classes);
    scores.compute({starts.data(), labels.data(), weights.data(), classes}, base, rows.data(), 4, 2);
    for (const int32_t row : rows) {
      for (uint32_t at = starts[row]; at < starts[row + 1]; ++at) plain[labels[at]] += 2 * weights[at];
    }
    std::vector<Scored> ranking, best, above;
    double total = 0;
    for (int32_t label = 0; label < classes; ++label) {
      CHECK(std::abs(scores.of(label) - plain[label]) < 1e-5f);
      ranking.push_back({label, scores.of(label)});
      total += std::exp(3.0 * plain[label]);
    }
    std::sort(ranking.begin(), ranking.end());
    CHECK(std::abs(scores.log_sum_exp(3) - std::log(total)) < 1e-3);
    scores.top(5, -HUGE_VALF, best);
    for (int place = 0; place < 5; ++place) CHECK(best[place].label == ranking[place].label);
    for (int place = 0; place < classes; ++place) CHECK(scores.count_before(ranking[place]) == place);
    scores.above(ranking[10].score, above);
    CHECK(above.size() == 10);
    CHECK(scores.all()[ranking[3].label] == ranking[3].score);
  }
}

// At the optimum each dual is the cost times its label's shortfall, and competing labels' duals cancel out.
TEST(a_step_takes_a_texts_duals_to_their_optimum) {
  constexpr float kMargin = 2, kCurvature = 1.5f, kCost = 3;
  Random random(2);
  for (const int32_t classes : {5, 40}) {
    for (const bool competing : {true, false}) {
      std::vector<float> logits(padded(classes)), of_true(2);
      for (float& logit : logits) logit = random.within(1);
      const std::vector<int32_t> truth{1, 3};
      std::vector<Scored> of_rivals(12), changes;
      const Duals duals{truth.data(), of_true.data(), 2, of_rivals.data(), 12};
      Hinge hinge(classes, competing, kMargin);
      Scores scores;
      PassTotals first, second;
      std::vector<float> viewed = logits;
      scores.view(viewed.data(), classes);
      hinge.step(scores, duals, kCurvature, kCost, 0, changes, first);
      float sum = 0;
      for (const auto& [label, change] : changes) logits[label] += kCurvature * change, sum += change;
      const float threshold = logits[1] + of_true[0] / kCost - kMargin;
      CHECK_NEAR(competing ? sum : threshold, 0, 1e-4);
      CHECK_NEAR(of_true[1], kCost * (threshold + kMargin - logits[3]), 1e-4);
      CHECK(of_rivals[0].score < 0);
      CHECK_NEAR(of_rivals[0].score, kCost * (threshold - logits[of_rivals[0].label]), 1e-4);
      scores.view(logits.data(), classes);
      hinge.step(scores, duals, kCurvature, kCost, 0, changes, second);
      CHECK(first.gain > 1 && second.gain < 1e-6);
    }
  }
}

TEST(a_sparse_table_learns_on_any_number_of_shards_from_memory_or_disk) {
  constexpr int64_t kTexts = 900, kClasses = 300;
  std::vector<std::string> strings;
  std::vector<int64_t> offsets{0};
  std::vector<int32_t> labels;
  for (int i = 0; i < kTexts; ++i) {
    labels.push_back(i % kClasses);
    offsets.push_back(i + 1);
    strings.push_back("topic" + std::to_string(i % kClasses) + " " + std::to_string(i * 7919 % 97));
  }
  const Texts texts(strings.begin(), strings.end());
  const Targets targets{offsets.data(), labels.data(), nullptr, kClasses};
  for (const int shards : {1, 2, 5}) {
    for (const bool softmax : {true, false}) {
      const FeatureSpec spec{TokenMode::unicode, 2, 0, 0, 5000, true, true};
      Corpus corpus(spec.mode, {shards == 2 ? 256 : 1 << 20, "/tmp"});
      corpus.add(texts, shards);
      ExampleOptions options;
      options.shards = shards;
      const Examples examples(corpus, spec, options, shards);
      const CsrIndex csr_index = find_csr_index(examples, targets, {12, 12, shards - 1});
      std::vector<float> weights(csr_index.labels.size());
      const SparseTable table{csr_index.starts.data(), csr_index.labels.data(), weights.data(), kClasses,
                              int64_t(weights.size())};
      const Parameters parameters{weights.data(), nullptr, kClasses, nullptr, table};
      Solver solver(examples, targets, parameters, examples.idf_squared, {softmax, 2, 0});
      for (int epoch = 0; epoch < 5; ++epoch) {
        if (epoch == 1) solver.relearn_variances();
        CHECK(std::isfinite(solver.run_epoch(2, nullptr, {0, 0, [](int64_t) {}}).loss));
      }
      CHECK(shortlists(examples, parameters, kClasses, {7, 899}, 3, 2).labels[5] == 299);

      RowMap map(examples.row_of_key.data(), examples.row_of_key.size(), examples.idf_squared.data(),
                 examples.table_rows(), RowPooling::tf_idf, shards);
      const Predictor predictor(spec, std::move(corpus.lexicon()), std::move(map), table, {}, 2);
      const Calibration calibration{softmax, 1, -3, softmax ? 0.f : 2.f, 0.1f};
      const auto lists = predictor.ranker(texts, calibration, shards).top_k_above(1, kClasses, 0.01f);
      for (int i = 0; i < kTexts; ++i) CHECK(lists[i][0].label == labels[i]);
    }
  }
}
