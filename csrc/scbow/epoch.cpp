#include "scbow/epoch.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace pyaan {
namespace {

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
  std::vector<int64_t>& next_window() {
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

}  // namespace

double run_windows(const Examples& examples, const float* weights, Random random, const Epoch& epoch,
                   const std::function<double(const Window&)>& train) {
  const auto rate_after = [&](int64_t done) {
    return epoch.first_rate +
           (epoch.last_rate - epoch.first_rate) * float(double(done) / double(examples.size()));
  };
  Shuffle shuffle(examples.size(), examples.rows.on_disk(), random);
  double loss = 0;
  for (int64_t done = 0; done < examples.size() && std::isfinite(loss);) {
    std::vector<int64_t>& texts = shuffle.next_window();
    const int64_t next = done + int64_t(texts.size());
    const auto weightless = [&](int64_t text) { return weights[text] == 0; };
    if (weights) texts.erase(std::remove_if(texts.begin(), texts.end(), weightless), texts.end());
    loss += train({texts.data(), int64_t(texts.size()), rate_after(done), rate_after(next)});
    epoch.report(done = next);
  }
  return loss / double(examples.size());
}

}  // namespace pyaan
