// Random numbers that are the same on every platform, which <random>'s distributions are not.
#pragma once

#include <cstdint>

namespace pyaan {

// SplitMix64. `stream` gives independent sequences from one seed, such as one per epoch or per row.
class Random {
 public:
  explicit Random(uint64_t seed, uint64_t stream = 0) : state_(scramble(scramble(seed) + stream)) {}

  uint64_t next() { return scramble(state_ += 0x9E3779B97F4A7C15); }
  uint64_t below(uint64_t bound) { return uint64_t((__uint128_t(next()) * bound) >> 64); }
  float uniform() { return float(next() >> 40) * 0x1p-24f; }  // in [0, 1)
  float within(float bound) { return (2 * uniform() - 1) * bound; }

  template <class T>
  void shuffle(T* items, int64_t count) {
    for (int64_t i = count - 1; i > 0; --i) {
      T& other = items[below(i + 1)];
      const T held = items[i];
      items[i] = other;
      other = held;
    }
  }

 private:
  static uint64_t scramble(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
    return x ^ (x >> 31);
  }

  uint64_t state_;
};

}  // namespace pyaan
