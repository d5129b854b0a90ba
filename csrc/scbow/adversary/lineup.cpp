#include "scbow/adversary/lineup.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "cpu/gates.h"
#include "cpu/rows.h"

namespace pyaan {

void Cells::validate(int64_t texts, int64_t classes) const {
  const auto within = [](const std::vector<int32_t>& values, int64_t low, int64_t end) {
    return std::all_of(values.begin(), values.end(), [&](int32_t v) { return low <= v && v < end; });
  };
  if (int64_t(of_text.size()) != texts || !within(of_text, kNoCell, size()) || !within(label, 0, classes)) {
    throw std::invalid_argument("Cells: they do not fit the texts and classes");
  }
}

float Lineup::guess(const float* weights, int64_t width, const float* view) {
  gate_kernels().project(weights, width, cells, kLineup, view, probabilities);
  const float top = *std::max_element(probabilities, probabilities + kLineup);
  const float own = probabilities[0] - top;
  float total = 0;
  // The floor keeps the products that follow out of the slow subnormal range.
  for (float& p : probabilities) total += p = std::exp(std::max(p - top, -20.f));
  for (float& p : probabilities) p /= total;
  return std::log(total) - own;
}

void Lineup::loss_gradient(const float* weights, int64_t width, float* out) const {
  float errors[kLineup];
  for (int place = 0; place < kLineup; ++place) errors[place] = error(place);
  row_kernels().f32.sum(weights, width, cells, kLineup, errors, out);
}

void Lineup::confusion_gradient(const float* weights, int64_t width, float* out) const {
  float errors[kLineup];
  for (int place = 0; place < kLineup; ++place) errors[place] = probabilities[place] - 1.f / kLineup;
  row_kernels().f32.sum(weights, width, cells, kLineup, errors, out);
}

Lineups::Lineups(const Cells& cells, int64_t classes) : starts_(classes + 1) {
  for (const int32_t cell : cells.of_text) {
    if (cell != kNoCell) ++starts_[cells.label[cell] + 1];
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  pool_.resize(starts_.back());
  std::vector<int64_t> next = starts_;
  for (const int32_t cell : cells.of_text) {
    if (cell != kNoCell) pool_[next[cells.label[cell]]++] = cell;
  }
}

void Lineups::draw(int32_t cell, int32_t label, Random random, Lineup& out) const {
  const int64_t first = starts_[label], count = starts_[label + 1] - first;
  out.cells[0] = cell;
  for (int place = 1; place < kLineup; ++place) out.cells[place] = pool_[first + random.below(count)];
}

}  // namespace pyaan
