// csrc/torch runs the kernels of the torch ops over threads. It works on raw pointers and knows nothing of
// torch, which supplies only the threads.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <new>

#include "base/parallel.h"
#include "base/row_groups.h"

namespace pyaan::ops {

// Work is cut into parts that depend only on the input and on `threads`, and the parts' sums are added in
// order, so results repeat exactly.
struct Workers {
  using Body = std::function<void(int part)>;

  int threads;
  // Calls body(0) to body(parts - 1), in any order or at once. The body must not throw.
  void (*run)(int parts, const Body& body);

  // `work` is in multiply-adds. Waking a thread costs about as much as this many.
  int parts_for(double work) const { return int(std::clamp<double>(work / 500'000, 1, threads)); }
};

// A value read from memory outside the core's caches costs about this many multiply-adds.
constexpr double kLoadCost = 16;

// Part `part` of [0, count), cut so that the parts cost about the same. cost_before(i) is the cost of [0, i).
template <class Cost>
Range share_by_cost(int64_t count, int part, int parts, Cost cost_before) {
  const auto cut = [&](int index) {
    if (index == parts) return count;
    const int64_t wanted = int64_t(cost_before(count)) * index / parts;
    int64_t low = 0, high = count;
    while (low < high) {
      const int64_t middle = (low + high) / 2;
      cost_before(middle) < wanted ? low = middle + 1 : high = middle;
    }
    return low;
  };
  return {cut(part), cut(part + 1)};
}

// Segments shared out by their lengths. Each also costs `overhead` items.
template <class Offset>
Range share_segments(const Offset* offsets, int64_t segments, int part, int parts, int64_t overhead = 1) {
  return share_by_cost(segments, part, parts, [=](int64_t i) { return offsets[i] + i * overhead; });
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

// Arrays with a row per token are tens of megabytes that live for one step. On small pages, faulting them in
// and missing the TLB are a good part of that step.
inline void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kPage = 4096;
  if (bytes < 4 << 20) return;
  const uintptr_t start = reinterpret_cast<uintptr_t>(memory), aligned = start / kPage * kPage;
  madvise(reinterpret_cast<void*>(aligned), bytes + (start - aligned), MADV_HUGEPAGE);
#endif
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

// Whole vectors and whole cache lines, so that the matrix product can use the row and threads don't share
// one.
inline int64_t padded(int64_t width) { return (width + 15) / 16 * 16; }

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

template <class T>
void prefetch(const T* row, int64_t width) {
  for (int64_t at = 0; at < width; at += 64 / sizeof(T)) __builtin_prefetch(row + at);
  __builtin_prefetch(row + width - 1);
}

}  // namespace pyaan::ops
