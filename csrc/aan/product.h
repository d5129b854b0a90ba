// The matrix product for folding a network and for its head. NumPy's would round by its number of threads,
// and can hang in a forked child.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "base/layout.h"
#include "cpu/matrix_product.h"

namespace pyaan {

// out [rows, columns] = left [rows, depth] @ right [depth, columns], with no padding in any.
inline void matrix_product(const float* left, const float* right, int64_t rows, int64_t depth,
                           int64_t columns, float* out) {
  constexpr int64_t kRows = 96;
  const int64_t wide = padded(columns);
  std::vector<float> padded_right(depth * wide), block(std::min(rows, kRows) * wide);
  for (int64_t d = 0; d < depth; ++d)
    std::copy_n(right + d * columns, columns, padded_right.data() + d * wide);
  for (int64_t first = 0; first < rows; first += kRows) {
    const int64_t count = std::min(kRows, rows - first);
    product_kernels().f32.multiply({left + first * depth, depth, 1}, {padded_right.data(), wide}, count,
                                   depth, columns, {block.data(), wide});
    for (int64_t i = 0; i < count; ++i)
      std::copy_n(block.data() + i * wide, columns, out + (first + i) * columns);
  }
}

}  // namespace pyaan
