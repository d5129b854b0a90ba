#include "scbow/hinge.h"

#include <algorithm>
#include <cmath>

#include "base/layout.h"

namespace pyaan {

constexpr float kDivergedScore = 1e7f;  // Only a penalty can take it there.

void Hinge::list_labels(Scores& scores, const Duals& duals, float curvature) {
  const auto list = [&](std::vector<Label>& side, int32_t label, float* dual, float margin) {
    const float score = scores.of(label), value = dual ? *dual : 0;
    side.push_back({label, score, value, score - curvature * value - margin, dual});
    listed_[label] = 1;
    scores.hide(label);
  };
  const auto higher = [](const Label& a, const Label& b) { return a.standing > b.standing; };
  true_.clear(), false_.clear();
  for (int64_t i = 0; i < duals.true_count; ++i)
    list(true_, duals.true_labels[i], duals.of_true + i, margin_);
  std::sort(true_.rbegin(), true_.rend(), higher);
  for (Scored* rival = duals.of_rivals; rival < duals.of_rivals + duals.rival_count && rival->score < 0;
       ++rival)
    list(false_, rival->label, &rival->score, 0);

  float bar = !competing_ ? 0 : true_.empty() ? HUGE_VALF : true_[0].standing;
  if (int64_t(false_.size()) == duals.rival_count && !false_.empty())  // A new rival must beat an old one.
    bar = std::max(bar, std::max_element(false_.begin(), false_.end(), higher)->standing);
  if (const auto classes = int32_t(listed_.size()); classes <= kPadding) {
    for (int32_t label = 0; label < classes; ++label) {
      if (!listed_[label] && scores.of(label) > bar) list(false_, label, nullptr, 0);
    }
  } else {
    std::vector<Scored>& best = scores.list();
    scores.top(std::min(duals.rival_count, kPadding), bar, best);
    for (const Scored& scored : best) {
      if (!listed_[scored.label]) list(false_, scored.label, nullptr, 0);
    }
  }
  if (competing_ || int64_t(false_.size()) > duals.rival_count)
    std::sort(false_.begin(), false_.end(), higher);
  for (const auto* side : {&true_, &false_}) {
    for (const Label& label : *side) listed_[label.label] = 0;
  }
}

// It is the mean standing of the labels that fall short of it. One that falls short of the mean so far also
// does so in the end, so they can be taken in turn.
float Hinge::best_threshold(size_t rivals) const {
  if (true_.empty()) return 0;
  float sum = true_[0].standing;
  for (size_t trues = 1, falses = 0;;) {
    const float threshold = sum / float(trues + falses);
    if (falses < rivals && false_[falses].standing > threshold) {
      sum += false_[falses++].standing;
    } else if (trues < true_.size() && true_[trues].standing < threshold) {
      sum += true_[trues++].standing;
    } else {
      return threshold;
    }
  }
}

void Hinge::step(Scores& scores, const Duals& duals, float curvature, float cost, float tolerance,
                 std::vector<Scored>& changes, PassTotals& totals) {
  list_labels(scores, duals, curvature);
  const size_t rivals = std::min(false_.size(), size_t(duals.rival_count));
  const float threshold = competing_ ? best_threshold(rivals) : 0, compliance = 1 / (curvature + 1 / cost);
  float loss = 0, moved = 0, slope = 0, sum = 0, squares = 0, active = 0;
  changes.clear();
  const float least = tolerance * margin_ * compliance;
  const auto move = [&](const Label& label, float dual, float shortfall) {
    if (dual != 0 && std::abs(dual - label.dual) < least) dual = label.dual;
    if (dual != label.dual) changes.push_back({label.label, dual - label.dual});
    moved += (dual - label.dual) * (dual - label.dual);
    if (dual == 0) return dual;
    loss += shortfall > 0 ? shortfall * shortfall : 0;
    slope += dual * label.score, sum += label.score, squares += label.score * label.score, ++active;
    return dual;
  };
  for (const Label& label : true_) {
    if (!(std::abs(label.score) < kDivergedScore)) loss = HUGE_VALF;
    *label.place = move(label, std::max(threshold - label.standing, 0.f) * compliance,
                        threshold + margin_ - label.score);
  }
  Scored* rival = duals.of_rivals;
  for (size_t i = 0; i < false_.size(); ++i) {
    const Label& label = false_[i];
    const float best = i < rivals ? std::min(threshold - label.standing, 0.f) * compliance : 0;
    if (const float dual = move(label, best, label.score - threshold); dual < 0)
      *rival++ = {label.label, dual};
  }
  std::fill(rival, duals.of_rivals + rivals, Scored{});
  totals.loss += loss / 2;
  totals.gain += moved / compliance / 2;
  totals.scale_slope += slope;
  totals.scale_curvature += compliance * (competing_ && active ? squares - sum * sum / active : squares);
}

}  // namespace pyaan
