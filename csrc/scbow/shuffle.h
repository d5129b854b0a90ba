// One epoch's order of the texts, a window at a time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

#include "base/random.h"

namespace pyaan {

// A corpus in memory is shuffled outright. One on disk is read in runs of neighbouring texts, from all over
// the file, and each window of thousands of runs is shuffled again: a file sorted by label still mixes well.
class Shuffle {
 public:
  Shuffle(int64_t texts, bool on_disk, Random random)
      : texts_(texts), run_(on_disk ? kRunOnDisk : 1), random_(random), runs_((texts + run_ - 1) / run_) {
    std::iota(runs_.begin(), runs_.end(), 0);
    random_.shuffle(runs_.data(), int64_t(runs_.size()));
  }

  // Empty at the end of the epoch.
  const std::vector<int64_t>& next_window() {
    window_.clear();
    for (; next_ < runs_.size() && window_.size() < kWindow; ++next_) {
      const int64_t first = runs_[next_] * run_;
      for (int64_t text = first; text < std::min(first + run_, texts_); ++text) window_.push_back(text);
    }
    if (run_ > 1) random_.shuffle(window_.data(), int64_t(window_.size()));
    return window_;
  }

 private:
  static constexpr int64_t kRunOnDisk = 32;
  static constexpr size_t kWindow = 1 << 17;

  int64_t texts_, run_;
  Random random_;
  std::vector<int64_t> runs_, window_;
  size_t next_ = 0;
};

}  // namespace pyaan
