#include "cpu/gates.h"

#include "cpu/simd.h"

namespace pyaan::PYAAN_ISA {
namespace {

constexpr int kWidth = kLanes<float>, kParts = kGates / kWidth;
constexpr int kAhead = 12;

void project(const float* table, int64_t stride, const int32_t* rows, int64_t count, const float* direction,
             float* out) {
  if (stride == 2) {
    const float first = direction[0], second = direction[1];
    for (int64_t i = 0; i < count; ++i) {
      const float* row = table + rows[i] * stride;
      out[i] = row[0] * first + row[1] * second;
    }
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    const float* row = table + rows[i] * stride;
    Vec<float> sums = {};
    int64_t column = 0;
    for (; column + kWidth <= stride; column += kWidth) sums += load(row + column) * load(direction + column);
    float sum = sum_lanes(sums);
    for (; column < stride; ++column) sum += row[column] * direction[column];
    out[i] = sum;
  }
}

void view(const float* gates, GatedFeatures features, float* out) {
  Vec<float> sums[kParts] = {};
  for (int64_t i = 0; i < features.count; ++i) {
    if (i + kAhead < features.count) __builtin_prefetch(gates + int64_t(features.slots[i + kAhead]) * kGates);
    const float* gate = gates + int64_t(features.slots[i]) * kGates;
    for (int part = 0; part < kParts; ++part)
      sums[part] += features.votes[i] * sigmoid(load(gate + part * kWidth));
  }
  for (int part = 0; part < kParts; ++part) store(out + part * kWidth, sums[part]);
}

// Two passes keep the square root and the division out of the sigmoid's long chain, and give a feature that
// is listed twice the same gradient both times.
void learn(float* gates, float* squares, GatedFeatures features, const float* source, const float* confusion,
           float rate, float* vote_gradients, float* scratch) {
  const int32_t* slots = features.slots;
  float *gradients = scratch, *norms = scratch + features.count * kGates;
  for (int64_t i = 0; i < features.count; ++i) {
    __builtin_prefetch(squares + slots[i]);
    const float* gate = gates + int64_t(slots[i]) * kGates;
    Vec<float> passed = {}, norm = {};
    for (int part = 0; part < kParts; ++part) {
      const Vec<float> open = sigmoid(load(gate + part * kWidth));
      const Vec<float> gradient = features.votes[i] * load(source + part * kWidth) * open * (1.f - open);
      passed += open * load(confusion + part * kWidth);
      norm += gradient * gradient;
      store(gradients + i * kGates + part * kWidth, gradient);
    }
    vote_gradients[i] = sum_lanes(passed);
    norms[i] = sum_lanes(norm);
  }
  for (int64_t i = 0; i < features.count; ++i) {
    float* gate = gates + int64_t(slots[i]) * kGates;
    const float step = rate / __builtin_sqrtf(squares[slots[i]] += norms[i] / kGates);
    for (int at = 0; at < kGates; at += kWidth)
      store(gate + at, load(gate + at) - step * load(gradients + i * kGates + at));
  }
}

}  // namespace

const GateKernels gate_kernels = {project, view, learn};

}  // namespace pyaan::PYAAN_ISA
