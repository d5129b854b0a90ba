#pragma once

namespace pyaan {

// What a bag's weighted sum is divided by: nothing, the sum of the weights, or their L2 norm.
enum class Normalize { kSum = 0, kMean = 1, kL2 = 2 };

}  // namespace pyaan
