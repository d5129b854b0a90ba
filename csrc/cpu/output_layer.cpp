#include "cpu/output_layer.h"

#include "cpu/simd.h"

namespace pyaan::PYAAN_ISA {
namespace {

using V = Vec<float>;
constexpr int kWidth = kLanes<float>;
constexpr int kRowsAtOnce =
    6;  // By two vectors: twelve sums in registers hide the latency of the multiply-adds.

struct Product {
  int64_t k;
  Strided a;
  const float* b;
  int64_t b_stride;
  float* c;
  int64_t c_stride;
  bool accumulate;
};

template <int Rows, int Vectors>
void tile(const Product& p, int64_t row, int64_t column) {
  float* c = p.c + row * p.c_stride + column;
  const float *a = p.a.data + row * p.a.down, *b = p.b + column;
  const int64_t down = p.a.down, across = p.a.across, b_stride = p.b_stride, c_stride = p.c_stride;
  V sums[Rows][Vectors] = {};
  for (int64_t left = p.k; left > 0; --left, a += across, b += b_stride) {
#pragma GCC unroll 12
    for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 12
      for (int v = 0; v < Vectors; ++v) sums[r][v] += a[r * down] * load(b + v * kWidth);
    }
  }
  const bool accumulate = p.accumulate;
#pragma GCC unroll 12
  for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 12
    for (int v = 0; v < Vectors; ++v) {
      float* to = c + r * c_stride + v * kWidth;
      store(to, accumulate ? load(to) + sums[r][v] : sums[r][v]);
    }
  }
}

// Covers a strip of rows with the widest tiles that fit.
template <int Rows, int Vectors = 2 * kRowsAtOnce / Rows>
void strip(const Product& p, int64_t row, int64_t column, int64_t n) {
  for (; column + (Vectors - 1) * kWidth < n; column += Vectors * kWidth) tile<Rows, Vectors>(p, row, column);
  if constexpr (Vectors > 1) strip<Rows, (Vectors + 1) / 2>(p, row, column, n);
}

void multiply(int64_t m, int64_t n, int64_t k, Strided a, const float* b, int64_t b_stride, float* c,
              int64_t c_stride, bool accumulate) {
  const Product p{k, a, b, b_stride, c, c_stride, accumulate};
  int64_t row = 0;
  for (; row + kRowsAtOnce <= m; row += kRowsAtOnce) strip<kRowsAtOnce>(p, row, 0, n);
  for (; row + 4 <= m; row += 4) strip<4>(p, row, 0, n);
  for (; row < m; ++row) strip<1>(p, row, 0, n);
}

void softmax_errors(float* logits, int64_t classes, int64_t stride, V rate, float* total) {
  V top = load(logits), sum{};
  for (int64_t c = 1; c < classes; ++c) top = max(top, load(logits + c * stride));
  for (int64_t c = 0; c < classes; ++c) {
    // The floor keeps subnormal numbers, which are very slow on some CPUs, out of the products.
    const V value = exp(max(splat(-30.f), load(logits + c * stride) - top));
    store(logits + c * stride, value);
    sum += value;
  }
  const V factor = rate / sum;
  for (int64_t c = 0; c < classes; ++c) store(logits + c * stride, load(logits + c * stride) * factor);
  for (int i = 0; i < kWidth; ++i) total[i] = top[i] + __builtin_logf(sum[i]);
}

// With hundreds of labels, a batch of texts that all err on most of them would overshoot and diverge. So a
// text's errors are scaled down to at most this sum, which one that is even roughly right never reaches.
void scale_errors(float* errors, int64_t classes, int64_t stride, V rate, V sum) {
  constexpr float kMostError = 8;
  const V factor = rate * min(splat(1.f), kMostError / max(sum, splat(1.f)));
  for (int64_t c = 0; c < classes; ++c) store(errors + c * stride, factor * load(errors + c * stride));
}

void logistic_errors(float* logits, int64_t classes, int64_t stride, V rate, float* total) {
  // The loss needs a logarithm for each label; one for the product of a run of them will do.
  constexpr int64_t kRun = 10;
  V mantissa = splat(1.f), beyond{}, sum{};
  Vec<int32_t> exponent{};
  for (int64_t first = 0; first < classes; first += kRun) {
    for (int64_t c = first; c < min(first + kRun, classes); ++c) {
      // Like fastText's table, the sigmoid is exactly 0 below -8.
      const V logit = load(logits + c * stride), bounded = max(splat(-8.f), min(splat(8.f), logit));
      const V odds = logit < -8.f ? V{} : exp(bounded);
      const V probability = odds / (1.f + odds);
      store(logits + c * stride, probability);
      sum += probability;
      mantissa *= 1.f + odds;
      beyond += max(V{}, logit - 8.f);
    }
    exponent += ((Vec<int32_t>)mantissa >> 23) - 127;
    mantissa = (V)(((Vec<int32_t>)mantissa & 0x7FFFFF) | 0x3F800000);
  }
  for (int i = 0; i < kWidth; ++i)
    total[i] = beyond[i] + __builtin_logf(mantissa[i]) + 0.69314718f * exponent[i];
  scale_errors(logits, classes, stride, rate, sum);
}

void hinge_errors(float* logits, int64_t classes, int64_t stride, V rate, float* total) {
  V sum{};
  for (int64_t c = 0; c < classes; ++c) {
    const V shortfall = min(splat(kHingeGoal), max(V{}, load(logits + c * stride)));
    store(logits + c * stride, rate * shortfall);
    sum += shortfall * shortfall;
  }
  store(total, 0.5f * sum);
}

void errors(Loss loss, float* logits, int64_t classes, int64_t stride, const float* rate, float* total) {
  const auto of_loss = loss == Loss::softmax    ? softmax_errors
                       : loss == Loss::logistic ? logistic_errors
                                                : hinge_errors;
  for (int text = 0; text < kTile; text += kWidth) {
    of_loss(logits + text, classes, stride, load(rate + text), total + text);
  }
}

void probabilities(bool softmax, float* logits, int64_t classes, float slope, float shift) {
  if (!softmax) {
    for (int64_t c = 0; c < classes; c += kWidth)
      store(logits + c, sigmoid(slope * load(logits + c) + shift));
    return;
  }
  for (int64_t c = classes; c % kWidth; ++c) logits[c] = -__builtin_inff();
  V tops = load(logits), sums{};
  for (int64_t c = kWidth; c < classes; c += kWidth) tops = max(tops, load(logits + c));
  const float top = max_lanes(tops);
  for (int64_t c = 0; c < classes; c += kWidth) {
    const V value = exp(max(splat(-70.f), slope * (load(logits + c) - top)));
    store(logits + c, value);
    sums += value;
  }
  const float factor = 1 / sum_lanes(sums);
  for (int64_t c = 0; c < classes; c += kWidth) store(logits + c, load(logits + c) * factor);
}

}  // namespace

const OutputKernels output_kernels = {multiply, errors, probabilities};

}  // namespace pyaan::PYAAN_ISA
