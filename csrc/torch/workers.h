// csrc/torch runs the kernels of the torch ops over threads. It works on raw pointers and knows nothing of
// torch.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <new>

#include "base/buffer.h"
#include "base/layout.h"
#include "base/parallel.h"
#include "base/row_groups.h"

namespace pyaan::ops {

// Work is cut into parts that depend only on the input and on `threads`, and the parts' sums are added in
// order, so results repeat exactly.
struct Workers {
  using Body = std::function<void(int part)>;

  int threads;
  // Calls body(0) to body(parts - 1), in any order or at once, for at most `threads` parts. The body must
  // not throw.
  void (*run)(int parts, const Body& body);

  // `work` is in multiply-adds. Waking a thread costs about as much as this many.
  int parts_for(double work) const { return int(std::clamp<double>(work / 500'000, 1, threads)); }
};

// A value read from memory outside the core's caches costs about this many multiply-adds.
constexpr double kLoadCost = 16;

// Part `part` of the segments, cut so that the parts cost about the same. A segment costs its length plus
// `overhead`.
template <class Offset>
Range share_segments(const Offset* offsets, int64_t segments, int part, int parts, int64_t overhead = 1) {
  const auto cost_before = [=](const Offset& start) { return start + (&start - offsets) * overhead; };
  const auto cut = [&](int index) -> int64_t {
    const int64_t wanted = cost_before(offsets[segments]) * index / parts;
    const auto is_early = [&](const Offset& start) { return cost_before(start) < wanted; };
    return index == parts ? segments : std::partition_point(offsets, offsets + segments, is_early) - offsets;
  };
  return {cut(part), cut(part + 1)};
}

using Runs = std::array<Range, 4>;

// This part's runs of the groups, each of which costs its members plus `overhead`. Frequent words have the
// low ids, so with one run each, any error in `overhead` would leave a thread idle. Several, dealt back and
// forth, give every part the same mix of frequent and rare.
inline Runs deal_groups(const RowGroups& groups, int part, int parts, int64_t overhead) {
  Runs runs;
  const int rounds = int(runs.size());
  for (int round = 0; round < rounds; ++round) {
    const int index = round * parts + (round % 2 ? parts - 1 - part : part);
    runs[round] = share_segments(groups.starts.data(), groups.size(), index, rounds * parts, overhead);
  }
  return runs;
}

// Uninitialised rows on cache-line boundaries. Unlike a Buffer, it comes from the heap, which hands the same
// warm pages back at the next step.
template <class T>
class Scratch {
 public:
  Scratch(int64_t rows, int64_t stride)
      : data_(static_cast<T*>(::operator new(rows * stride * sizeof(T), kAlignment))), stride_(stride) {
    prefer_huge_pages(data_.get(), rows * stride * sizeof(T));
  }

  T* operator[](int64_t row) const { return data_.get() + row * stride_; }
  int64_t stride() const { return stride_; }

 private:
  static constexpr std::align_val_t kAlignment{64};
  struct Release {
    void operator()(T* data) const { ::operator delete(data, kAlignment); }
  };

  std::unique_ptr<T, Release> data_;
  int64_t stride_;
};

// An accumulator for each part.
template <class T>
class PartialSums {
 public:
  PartialSums(int parts, int64_t size) : parts_(parts), sums_(parts, padded(size)) {}

  T* operator[](int part) const { return sums_[part]; }

  // Each part clears its own, so that it lands in that thread's cache.
  T* start(int part) const {
    std::fill_n(sums_[part], sums_.stride(), T(0));
    return sums_[part];
  }

  // The totals of `count` entries from `first` on. `to` may be the first part's own.
  void sum_into(int64_t first, int64_t count, T* to) const {
    if (to != sums_[0] + first) std::copy_n(sums_[0] + first, count, to);
    for (int part = 1; part < parts_; ++part)
      std::transform(to, to + count, sums_[part] + first, to, std::plus<T>());
  }

  // Call it once: it adds the other parts to the first.
  const T* total() const {
    sum_into(0, sums_.stride(), sums_[0]);
    return sums_[0];
  }

 private:
  int parts_;
  Scratch<T> sums_;
};

}  // namespace pyaan::ops
