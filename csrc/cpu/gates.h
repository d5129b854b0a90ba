// The source adversary's arithmetic: what it sees of a text through its gates, and the steps back.
#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace pyaan {

constexpr int kGates = 16;  // per feature: one cache line

// The features of one text that have gates. `slots` index the gates, and `votes` say how much each feature
// speaks for the text's own label.
struct GatedFeatures {
  const int32_t* slots;
  const float* votes;
  int64_t count;
};

struct GateKernels {
  // out[i] = table[rows[i]] . direction
  void (*project)(const float* table, int64_t stride, const int32_t* rows, int64_t count,
                  const float* direction, float* out);
  // out[0, kGates) = the sum of vote * sigmoid(gates) over the features.
  void (*view)(const float* gates, GatedFeatures features, float* out);
  // Takes two gradients with respect to the view. The gates descend `source` by AdaGrad, with one sum of
  // `squares` per feature, and `confusion` is passed back to the votes as `vote_gradients`.
  // `scratch` holds kGates + 1 floats per feature.
  void (*learn)(float* gates, float* squares, GatedFeatures features, const float* source,
                const float* confusion, float rate, float* vote_gradients, float* scratch);
};

PYAAN_DECLARE_KERNELS(GateKernels, gate_kernels)

}  // namespace pyaan
