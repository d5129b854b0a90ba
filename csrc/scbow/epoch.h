// One shuffled pass over the texts, which every native trainer makes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "base/random.h"
#include "scbow/examples.h"

namespace pyaan {

// Over an epoch the learning rate moves in a line. `report` is called now and then with the texts done.
struct Epoch {
  float first_rate, last_rate;
  std::function<void(int64_t)> report;
};

struct Batch {
  const int64_t* texts;
  int64_t size;
  float rate;
};

// A stretch of an epoch, in which the threads stay up.
struct Window {
  const int64_t* texts;
  int64_t size;
  float first_rate, last_rate;

  int64_t batches(int64_t batch_size) const { return (size + batch_size - 1) / batch_size; }
  Batch batch(int64_t index, int64_t batch_size) const {
    const int64_t first = index * batch_size;
    return {texts + first, std::min(batch_size, size - first),
            first_rate + (last_rate - first_rate) * float(first) / float(size)};
  }
};

// `train` returns a window's summed loss. The result is the mean loss, and the pass ends once that is not
// finite. Texts whose weight is 0 are passed over, unless `weights` is null.
double run_windows(const Examples& examples, const float* weights, Random random, const Epoch& epoch,
                   const std::function<double(const Window&)>& train);

}  // namespace pyaan
