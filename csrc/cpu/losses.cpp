// Few labels are true, so a loss is a struct with two steps, and a line in named():
//
// - all_false() takes every label of a vector of texts for false. It turns their logits into errors, and
//   returns their losses so far.
// - make_true() puts one true label's error right, and returns what that adds to the text's loss.
//
// kSkips says that a text's true labels have its largest errors, so that they tell whether to skip it.
#include "cpu/losses.h"

#include "cpu/simd.h"

namespace pyaan::PYAAN_ISA {
namespace {

using V = Vec<float>;
constexpr int kWidth = kLanes<float>;

// Keeps a product from being fused with the addition that follows, which would change a seed's model.
float unfused(volatile float product) { return product; }

void scale(float* errors, int64_t classes, V factor) {
  for (int64_t c = 0; c < classes; ++c) store(errors + c * kTile, factor * load(errors + c * kTile));
}

// Cross-entropy against an even share for each true label.
struct Softmax {
  static constexpr bool kSkips = true;

  static V all_false(float* logits, int64_t classes, V rate) {
    V top = load(logits), sum{};
    for (int64_t c = 1; c < classes; ++c) top = max(top, load(logits + c * kTile));
    for (int64_t c = 0; c < classes; ++c) {
      // The floor keeps subnormal numbers, which are very slow on some CPUs, out of the products.
      const V value = exp(max(splat(-30.f), load(logits + c * kTile) - top));
      store(logits + c * kTile, value);
      sum += value;
    }
    scale(logits, classes, rate / sum);
    for (int i = 0; i < kWidth; ++i) top[i] += __builtin_logf(sum[i]);
    return top;
  }

  static float make_true(const TrueLabel& label, float rate, float& error) {
    error -= unfused(rate * label.share);
    return -unfused(label.share * label.logit);
  }
};

// Binary cross-entropy, for each label against all others.
struct Logistic {
  static constexpr bool kSkips = false;
  // With hundreds of labels, a batch of texts that all err on most of them would overshoot and diverge. So a
  // text's errors are scaled down to at most this sum, which one that is even roughly right never reaches.
  static constexpr float kMostError = 8;

  static V all_false(float* logits, int64_t classes, V rate) {
    // The loss needs a logarithm for each label; one for the product of a run of them will do.
    constexpr int64_t kRun = 10;
    V mantissa = splat(1.f), beyond{}, sum{}, loss{};
    Vec<int32_t> exponent{};
    for (int64_t first = 0; first < classes; first += kRun) {
      for (int64_t c = first; c < min(first + kRun, classes); ++c) {
        // Like fastText's table, the sigmoid is exactly 0 below -8.
        const V logit = load(logits + c * kTile), bounded = max(splat(-8.f), min(splat(8.f), logit));
        const V odds = logit < -8.f ? V{} : exp(bounded);
        const V probability = odds / (1.f + odds);
        store(logits + c * kTile, probability);
        sum += probability;
        mantissa *= 1.f + odds;
        beyond += max(V{}, logit - 8.f);
      }
      exponent += ((Vec<int32_t>)mantissa >> 23) - 127;
      mantissa = (V)(((Vec<int32_t>)mantissa & 0x7FFFFF) | 0x3F800000);
    }
    scale(logits, classes, rate * min(splat(1.f), kMostError / max(sum, splat(1.f))));
    for (int i = 0; i < kWidth; ++i)
      loss[i] = beyond[i] + __builtin_logf(mantissa[i]) + 0.69314718f * exponent[i];
    return loss;
  }

  static float make_true(const TrueLabel& label, float rate, float& error) {
    error -= rate;
    return -label.logit;
  }
};

// It wants a false label's logit at or below 0 and a true one's at or above kGoal. A table of zeros then has
// no error on false labels, so updates are sparse from the start. The slope is capped at kGoal, which keeps a
// batch of like texts from diverging.
struct SquaredHinge {
  static constexpr bool kSkips = false;
  static constexpr float kGoal = 2;
  // Thousands of false labels can be above 0 at once, and would drown the true one.
  static constexpr float kMostError = 4;

  static V all_false(float* logits, int64_t classes, V rate) {
    V sum{}, total{};
    for (int64_t c = 0; c < classes; ++c) {
      const V shortfall = min(splat(kGoal), max(V{}, load(logits + c * kTile)));
      store(logits + c * kTile, rate * shortfall);
      sum += shortfall * shortfall;
      total += shortfall;
    }
    scale(logits, classes, kMostError / max(total, splat(kMostError)));
    return 0.5f * sum;
  }

  static float make_true(const TrueLabel& label, float rate, float& error) {
    const float as_false = min(kGoal, max(0.f, label.logit));
    const float as_true = min(kGoal, max(0.f, kGoal - label.logit));
    error = -rate * as_true;
    return 0.5f * (unfused(as_true * as_true) - unfused(as_false * as_false));
  }
};

template <class Kind>
void find_errors(LossTile& tile) {
  for (int text = 0; text < kTile; text += kWidth) {
    store(tile.losses + text, Kind::all_false(tile.logits + text, tile.classes, load(tile.rates + text)));
  }
  for (bool& moves : tile.moves) moves = !Kind::kSkips;
  for (int64_t i = 0; i < tile.true_count; ++i) {
    const TrueLabel& label = tile.true_labels[i];
    const float rate = tile.rates[label.text];
    float& error = tile.logits[label.label * kTile + label.text];
    tile.losses[label.text] += Kind::make_true(label, rate, error);
    tile.moves[label.text] |= __builtin_fabsf(error) > -rate * tile.skip_below;
  }
}

Loss named(const char* name) {
  if (__builtin_strcmp(name, "softmax") == 0) return find_errors<Softmax>;
  if (__builtin_strcmp(name, "logistic") == 0) return find_errors<Logistic>;
  if (__builtin_strcmp(name, "squared_hinge") == 0) return find_errors<SquaredHinge>;
  return nullptr;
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

const LossKernels loss_kernels = {named, probabilities};

}  // namespace pyaan::PYAAN_ISA
