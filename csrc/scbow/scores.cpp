#include "scbow/scores.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>

#include "base/layout.h"

namespace pyaan {
namespace {

// Up to here a vectorised sweep over all labels is cheaper than listing the ones that the rows have.
constexpr int64_t kSweptLabelsPerEntry = 16;

template <class T>
T* with_room(std::vector<T>& list, int64_t size) {
  if (int64_t(list.size()) < size) list.resize(size);
  return list.data();
}

void pad(float* values, int64_t size) { std::fill(values + size, values + padded(size), -HUGE_VALF); }

// Puts the best `kept` first, in order. As integers they are inserted without a branch to mispredict.
void rank_few(Scored* found, int64_t count, int64_t kept) {
  uint64_t ranked[kPadding] = {};
  const auto flipped = [](uint32_t bits, bool negative) { return bits ^ (-uint32_t(negative) | 1u << 31); };
  for (int64_t i = 0; kept && i < count; ++i) {
    const float score = found[i].score + 0.f;  // The two zeros tie.
    uint32_t bits;
    std::memcpy(&bits, &score, sizeof bits);
    uint64_t key = uint64_t(flipped(bits, bits >> 31)) << 32 | ~uint32_t(found[i].label);
    if (key < ranked[kept - 1]) continue;
    for (int64_t place = 0; place < kept; ++place) {
      const uint64_t swap = (ranked[place] ^ key) & -uint64_t(ranked[place] < key);
      ranked[place] ^= swap, key ^= swap;
    }
  }
  for (int64_t i = 0; i < kept; ++i) {
    const uint32_t bits = flipped(uint32_t(ranked[i] >> 32), !(ranked[i] >> 63));
    found[i].label = int32_t(~uint32_t(ranked[i]));
    std::memcpy(&found[i].score, &bits, sizeof bits);
  }
}

}  // namespace

BaseScores::BaseScores(const float* given, int64_t classes) : values(padded(classes)), ranking(classes) {
  static std::atomic<uint64_t> made{0};
  serial = ++made;
  if (given) std::copy_n(given, classes, values.begin());
  pad(values.data(), classes);
  for (int32_t label = 0; label < classes; ++label) ranking[label] = {label, values[label]};
  std::sort(ranking.begin(), ranking.end());
}

void Scores::view(float* values, int64_t classes) {
  base_ = nullptr, values_ = values, size_ = classes;
  pad(values, classes);
}

void Scores::compute(const SparseTable& table, const BaseScores& base, const int32_t* rows, int64_t count,
                     float scale) {
  const SparseKernels& kernels = sparse_kernels();
  const int64_t classes = table.classes, room = padded(classes + 1);
  const bool swept = classes <= kSweptLabelsPerEntry * count ||
                     classes <= kSweptLabelsPerEntry * kernels.size(table, rows, count);
  values_ = with_room(own_values_, room);
  float* sums = swept ? values_ : with_room(sums_, room);
  if (swept) std::copy(base.values.begin(), base.values.end(), sums);
  kernels.sum(table, rows, count, scale, sums);
  if (swept) return view(sums, classes);

  base_ = &base;
  size_ = kernels.drain(table, rows, count, sums, with_room(labels_, room), values_);
  float* listed_base = with_room(listed_base_, room);
  int32_t* place_of_label = with_room(place_of_label_, room);
  for (int32_t i = 0; i < size_; ++i) {
    values_[i] += listed_base[i] = base.values[labels_[i]];
    place_of_label[labels_[i]] = i;
  }
  pad(values_, size_), pad(listed_base, size_);
}

float Scores::of(int32_t label) const {
  return !base_ ? values_[label] : is_listed(label) ? values_[place_of_label_[label]] : base_->values[label];
}

float Scores::log_sum_exp(float slope) {
  const SparseKernels& kernels = sparse_kernels();
  float top = kernels.highest(values_, size_);
  if (!base_) return slope * top + std::log(kernels.sum_exp(values_, size_, slope, top));

  const float base_top = base_->ranking[0].score;
  if (base_sum_.serial != base_->serial || base_sum_.slope != slope) {
    base_sum_ = {base_->serial, slope, 0};
    const auto classes = int64_t(base_->ranking.size());
    for (int64_t first = 0; first < classes; first += 1024) {  // In runs, as a float sum would lose digits.
      base_sum_.sum +=
          kernels.sum_exp(&base_->values[first], std::min<int64_t>(1024, classes - first), slope, base_top);
    }
  }
  const double unlisted =
      std::max(base_sum_.sum - kernels.sum_exp(listed_base_.data(), size_, slope, base_top), 0.0);
  top = std::max(top, base_top);
  const double sum =
      kernels.sum_exp(values_, size_, slope, top) + unlisted * std::exp(slope * (base_top - top));
  return slope * top + float(std::log(sum));
}

int64_t Scores::count_before(Scored scored) {
  int32_t count = 0;
  if (!base_) {
    const auto earlier = int32_t(std::min<int64_t>(scored.label, size_));
    for (int32_t i = 0; i < earlier; ++i) count += values_[i] >= scored.score;
    for (int64_t i = earlier; i < size_; ++i) count += values_[i] > scored.score;
    return count;
  }
  for (int64_t i = 0; i < size_; ++i)
    count += (Scored{labels_[i], values_[i]} < scored) - (Scored{labels_[i], listed_base_[i]} < scored);
  const std::vector<Scored>& ranking = base_->ranking;
  return count + (std::lower_bound(ranking.begin(), ranking.end(), scored) - ranking.begin());
}

void Scores::append(float bar, int64_t most_unlisted, std::vector<Scored>& out) {
  int32_t* places = with_room(places_, size_);
  const int64_t found = sparse_kernels().above(values_, size_, bar, places);
  out.resize(out.size() + found);
  std::transform(places, places + found, out.end() - found,
                 [&](int32_t place) { return Scored{base_ ? labels_[place] : place, values_[place]}; });
  if (!base_) return;
  for (const Scored& scored : base_->ranking) {
    if (!most_unlisted || !(scored.score > bar)) break;
    if (!is_listed(scored.label)) out.push_back(scored), --most_unlisted;
  }
}

void Scores::above(float bar, std::vector<Scored>& out) { append(bar, INT64_MAX, out); }

void Scores::top(int64_t k, float bar, std::vector<Scored>& out) {
  const auto first = int64_t(out.size());
  append(std::max(bar, std::nextafter(sparse_kernels().bar_for(values_, size_, k), -HUGE_VALF)), k, out);
  Scored* const found = out.data() + first;
  const int64_t count = int64_t(out.size()) - first, kept = std::min(count, k);
  if (kept <= kPadding) {
    rank_few(found, count, kept);
  } else {
    std::nth_element(found, found + kept, found + count);
    std::sort(found, found + kept);
  }
  out.resize(first + kept);
}

float* Scores::all() {
  if (!base_) return values_;
  // sums_ is free, so the two change places.
  std::copy(base_->values.begin(), base_->values.end(), sums_.begin());
  for (int64_t i = 0; i < size_; ++i) sums_[labels_[i]] = values_[i];
  std::swap(sums_, own_values_);
  std::fill(sums_.begin(), sums_.end(), 0.f);
  view(own_values_.data(), int64_t(base_->ranking.size()));
  return values_;
}

}  // namespace pyaan
