#include "scbow/answer.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/layout.h"
#include "cpu/losses.h"

namespace pyaan {
namespace {

// The logit whose plain sigmoid is the calibrated one.
float bent(const Calibration& calibration, float logit) {
  if (!(logit > 0) || calibration.bend == 0) return logit;
  return logit + calibration.bend / calibration.slope * std::log(1 + logit / calibration.knee);
}

// Counts the floats in their order, from minus to plus infinity.
constexpr int64_t kInfinity = 0x7F800000;
float float_at(int64_t place) {
  const uint32_t bits = uint32_t(std::abs(place)) | uint32_t(place < 0) << 31;
  float value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

}  // namespace

void Calibration::apply(float* logits, int64_t classes) const {
  for (int64_t c = 0; bend != 0 && c < classes; ++c) logits[c] = bent(*this, logits[c]);
  loss_kernels().probabilities(softmax, logits, classes, slope, shift);
}

Answer::Answer(Scores& given, const Calibration* pending) : scores(given), pending_(pending) {
  if (pending && pending->softmax) log_total_ = scores.log_sum_exp(pending->slope);
}

// One routine for all questions, so that a label's probability is the same in each, to the last bit.
void Answer::calibrate(float* values, int64_t count) const {
  if (!pending_) return;
  if (!pending_->softmax) return pending_->apply(values, count);
  sparse_kernels().exponentiate(values, count, pending_->slope, -log_total_);
}

float Answer::calibrated(float score) const {
  float values[kPadding] = {score};
  calibrate(values, 1);
  return values[0];
}

void Answer::copy_all(float* out, int64_t classes) {
  float* all = scores.all();
  calibrate(all, classes);
  std::copy_n(all, classes, out);
}

// By bisection, since the rounding of an inverse would let a threshold miss the very probability it came
// from.
float Answer::bar_for(float probability) const {
  if (!pending_) return probability;
  if (probability <= 0) return -HUGE_VALF;
  int64_t low = -kInfinity, high = kInfinity;
  while (high - low > 1) {
    const int64_t middle = (low + high) / 2;
    (calibrated(float_at(middle)) >= probability ? high : low) = middle;
  }
  return float_at(high);
}

const std::vector<Scored>& Answer::best(int64_t least, int64_t most, float bar) {
  std::vector<Scored>& best = scores.list();
  scores.top(most, std::nextafter(bar, -HUGE_VALF), best);
  if (int64_t(best.size()) < least) scores.top(least, -HUGE_VALF, scores.list());
  for (size_t first = 0; pending_ && first < best.size(); first += kPadding) {
    const size_t count = std::min<size_t>(kPadding, best.size() - first);
    float values[kPadding] = {};
    for (size_t i = 0; i < count; ++i) values[i] = best[first + i].score;
    calibrate(values, int64_t(count));
    for (size_t i = 0; i < count; ++i) best[first + i].score = values[i];
  }
  while (int64_t(best.size()) < least)
    best.push_back({int32_t(best.size()), NAN});  // The scores were not numbers.
  return best;
}

}  // namespace pyaan
