#include "cpu/folded_conv.h"

#include "cpu/simd.h"

namespace pyaan::PYAAN_ISA {
namespace {

constexpr int kStep = kLanes<float>;

// Up to Count vectors of the maximum stay in registers while the words go by. Returns the columns done.
template <int Count = 10>
int64_t encode_panel(const float* taps, int64_t width, int64_t columns_left, const int32_t* rows,
                     int64_t count, float* out) {
  if constexpr (Count > 1) {
    if (columns_left < Count * kStep) {
      return encode_panel<Count - 1>(taps, width, columns_left, rows, count, out);
    }
  }
  Vec<float> peaks[Count] = {};
  for (int64_t t = 0; t < count; ++t) {
    const float* before = taps + rows[t] * 3 * width;
    const float* centre = taps + rows[t + 1] * 3 * width + width;
    const float* after = taps + rows[t + 2] * 3 * width + 2 * width;
#pragma GCC unroll 16
    for (int v = 0; v < Count; ++v) {
      const int at = v * kStep;
      peaks[v] = max(peaks[v], load(before + at) + load(centre + at) + load(after + at));
    }
  }
  for (int v = 0; v < Count; ++v) store(out + v * kStep, peaks[v]);
  return Count * kStep;
}

void encode(const float* taps, int64_t width, const int32_t* rows, int64_t count, float* out) {
  for (int64_t done = 0; done < width;) {
    done += encode_panel(taps + done, width, width - done, rows, count, out + done);
  }
}

float score(const float* hidden, const float* bias, const float* output, int64_t width) {
  Vec<float> total = {};
  for (int64_t at = 0; at < width; at += kStep) {
    total += max(load(hidden + at) + load(bias + at), Vec<float>{}) * load(output + at);
  }
  return sum_lanes(total);
}

void accumulate(const float* sentence, float factor, int64_t width, float* total) {
  for (int64_t at = 0; at < width; at += kStep)
    store(total + at, load(total + at) + factor * load(sentence + at));
}

}  // namespace

const FoldedConvKernels folded_conv_kernels = {encode, score, accumulate};

}  // namespace pyaan::PYAAN_ISA
