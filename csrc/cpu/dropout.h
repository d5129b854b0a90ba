// Dropout masks as a pure function of (seed, stream, row, channel). The backward pass recomputes
// them instead of storing them, and every device and thread count draws the same mask.
#pragma once

#include <cstdint>

// Forced inline, so that no copy compiled for one instruction set is linked into another's path.
#ifdef __CUDACC__
#define PYAAN_DROPOUT_INLINE __host__ __device__ __forceinline__
#else
#define PYAAN_DROPOUT_INLINE inline __attribute__((always_inline))
#endif

namespace pyaan {

enum class DropoutStream : uint32_t { kInput = 0, kHidden = 1 };

constexpr uint32_t kDropoutChannelStep = 0x9E3779B9u;

// A 32-bit xorshift-multiply finaliser. `Bits` is uint32_t or a vector of them.
template <class Bits>
PYAAN_DROPOUT_INLINE Bits mix_bits(Bits bits) {
  bits = (bits ^ (bits >> 16)) * 0x21F0AAADu;
  bits = (bits ^ (bits >> 15)) * 0x735A2D97u;
  return bits ^ (bits >> 15);
}

struct Dropout {
  uint32_t key;
  uint32_t threshold;  // 0 keeps everything
  double keep_scale;   // 1 / (1 - rate)

  // A row is a token's position, or a word's id when the mask is drawn per word.
  PYAAN_DROPOUT_INLINE uint32_t row_key(int64_t row) const {
    return mix_bits(key ^ mix_bits(static_cast<uint32_t>(row)));
  }

  PYAAN_DROPOUT_INLINE bool keeps(uint32_t key_of_row, int64_t channel) const {
    return mix_bits(key_of_row + static_cast<uint32_t>(channel) * kDropoutChannelStep) >= threshold;
  }
};

// `rate` is in [0, 1).
PYAAN_DROPOUT_INLINE Dropout make_dropout(int64_t seed, DropoutStream stream, double rate) {
  const auto bits = static_cast<uint64_t>(seed);
  const uint32_t salt = (static_cast<uint32_t>(stream) + 1) * kDropoutChannelStep;
  const uint32_t low = mix_bits(static_cast<uint32_t>(bits) + salt);
  return {mix_bits(low ^ static_cast<uint32_t>(bits >> 32)), static_cast<uint32_t>(rate * 4294967296.0),
          1 / (1 - rate)};
}

}  // namespace pyaan
