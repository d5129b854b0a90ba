// Estimates what a model with idf weights would say of some training texts had it not trained on them, by
// taking their own updates back out. Calibration needs that, and it costs no data.
#pragma once

#include <cstdint>
#include <vector>

#include "scbow/examples.h"

namespace pyaan {

// `own_updates` is [texts, width]: the sum of the steps that each text's hidden vector was given.
// `total_rate` is the sum of the epochs' mean rates. The loss is a `softmax` or else the squared hinge.
// Returns [texts, classes], without the bias.
std::vector<float> held_out_logits(const Examples& examples, const Parameters& parameters, int64_t classes,
                                   const std::vector<int64_t>& texts, const float* own_updates,
                                   float total_rate, bool softmax);

}  // namespace pyaan
