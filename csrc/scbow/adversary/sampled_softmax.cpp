#include "scbow/adversary/sampled_softmax.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "cpu/gates.h"
#include "cpu/rows.h"

namespace pyaan {

void SourceGroups::validate(int64_t texts, int64_t classes) const {
  const auto within = [](const std::vector<int32_t>& values, int64_t low, int64_t end) {
    return std::all_of(values.begin(), values.end(), [&](int32_t v) { return low <= v && v < end; });
  };
  if (int64_t(of_text.size()) != texts || !within(of_text, kNoGroup, size()) || !within(label, 0, classes)) {
    throw std::invalid_argument("SourceGroups: they do not fit the texts and classes");
  }
}

float SampledSoftmax::forward(const float* weights, int64_t width, const float* view) {
  gate_kernels().project(weights, width, groups, kCandidates, view, probabilities);
  const float top = *std::max_element(probabilities, probabilities + kCandidates);
  const float own = probabilities[0] - top;
  float total = 0;
  // The floor keeps the products that follow out of the slow subnormal range.
  for (float& p : probabilities) total += p = std::exp(std::max(p - top, -20.f));
  for (float& p : probabilities) p /= total;
  return std::log(total) - own;
}

void SampledSoftmax::loss_gradient(const float* weights, int64_t width, float* out) const {
  float errors[kCandidates];
  for (int place = 0; place < kCandidates; ++place) errors[place] = error(place);
  row_kernels().f32.sum(weights, width, groups, kCandidates, errors, out);
}

void SampledSoftmax::confusion_gradient(const float* weights, int64_t width, float* out) const {
  float errors[kCandidates];
  for (int place = 0; place < kCandidates; ++place) errors[place] = probabilities[place] - 1.f / kCandidates;
  row_kernels().f32.sum(weights, width, groups, kCandidates, errors, out);
}

NegativeSampler::NegativeSampler(const SourceGroups& groups, int64_t classes) : starts_(classes + 1) {
  for (const int32_t group : groups.of_text) {
    if (group != kNoGroup) ++starts_[groups.label[group] + 1];
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  pool_.resize(starts_.back());
  std::vector<int64_t> next = starts_;
  for (const int32_t group : groups.of_text) {
    if (group != kNoGroup) pool_[next[groups.label[group]]++] = group;
  }
}

void NegativeSampler::draw(int32_t group, int32_t label, Random random, SampledSoftmax& out) const {
  const int64_t first = starts_[label], count = starts_[label + 1] - first;
  out.groups[0] = group;
  for (int place = 1; place < kCandidates; ++place) out.groups[place] = pool_[first + random.below(count)];
}

}  // namespace pyaan
