#include "scbow/ranker.h"

#include <algorithm>
#include <cmath>

#include "base/layout.h"

namespace pyaan {
namespace {

// Under sigmoids the score that reaches a threshold is the same for every text.
auto bar_finder(const std::optional<Calibration>& calibration, float threshold) {
  Scores none;
  std::optional<float> shared;
  if (calibration && !calibration->softmax) shared = Answer(none, &*calibration).bar_for(threshold);
  return [=](const Answer& answer) { return shared ? *shared : answer.bar_for(threshold); };
}

}  // namespace

Ranker Ranker::of_matrix(const float* probabilities, int64_t texts, int64_t classes) {
  const auto for_each_text = [=](int64_t, const Consumer& consume) {
    std::vector<float> row(padded(classes));
    Scores scores;
    for (int64_t text = 0; text < texts; ++text) {
      std::copy_n(probabilities + text * classes, classes, row.data());
      scores.view(row.data(), classes);
      Answer answer(scores, nullptr);
      consume(text, answer);
    }
  };
  return {texts, classes, {}, for_each_text};
}

void Ranker::top(int64_t k, int32_t* labels, float* probabilities) const {
  for_each_text(k, [&](int64_t text, Answer& answer) {
    int64_t at = text * k;
    for (const auto& [label, score] : answer.best(k, k, -HUGE_VALF)) {
      labels[at] = label;
      probabilities[at++] = score;
    }
  });
}

std::vector<std::vector<Scored>> Ranker::top_k_above(int64_t least, int64_t most, float threshold) const {
  std::vector<std::vector<Scored>> lists(texts);
  const auto bar = bar_finder(calibration, threshold);
  for_each_text(most,
                [&](int64_t text, Answer& answer) { lists[text] = answer.best(least, most, bar(answer)); });
  return lists;
}

void Ranker::ranks(const int64_t* offsets, const int32_t* labels, float threshold, int32_t* before,
                   float* probabilities, int32_t* reaching) const {
  const auto bar = bar_finder(calibration, threshold);
  for_each_text(1, [&](int64_t text, Answer& answer) {
    Scores& scores = answer.scores;
    for (int64_t at = offsets[text]; at < offsets[text + 1]; ++at) {
      const float score = scores.of(labels[at]);
      before[at] = int32_t(scores.count_before({labels[at], score}));
      probabilities[at] = answer.calibrated(score);
    }
    reaching[text] = int32_t(scores.count_before({INT32_MAX, bar(answer)}));
  });
}

}  // namespace pyaan
