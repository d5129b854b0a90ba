#include "cpu/sparse_product.h"

#include "cpu/simd.h"

namespace pyaan::PYAAN_ISA {
namespace {

constexpr int kPanel = kVectorRegisters - 2;
constexpr int64_t kAhead = 4;

// Up to Count vectors of one row of the product, summed in registers. Returns the columns done.
template <int Count = kPanel>
int64_t sum_panel(const int32_t* columns, const float* values, int64_t entries, const float* dense,
                  int64_t width, int64_t columns_left, float* out) {
  constexpr int kWidth = Count * kLanes<float>;
  if constexpr (Count > 1) {
    if (columns_left < kWidth)
      return sum_panel<Count - 1>(columns, values, entries, dense, width, columns_left, out);
  }
  Vec<float> sums[Count] = {};
  for (int64_t entry = 0; entry < entries; ++entry) {
    const float* later = dense + columns[min(entry + kAhead, entries - 1)] * width;
    for (int column = 0; column < kWidth; column += 16) __builtin_prefetch(later + column);
    const float* row = dense + columns[entry] * width;
    const Vec<float> value = splat(values[entry]);
#pragma GCC unroll 32
    for (int v = 0; v < Count; ++v) sums[v] += value * load(row + v * kLanes<float>);
  }
  for (int v = 0; v < Count; ++v) store(out + v * kLanes<float>, sums[v]);
  return kWidth;
}

void multiply(const int64_t* offsets, int64_t rows, const int32_t* columns, const float* values,
              const float* dense, int64_t width, float* product) {
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t first = offsets[row], entries = offsets[row + 1] - first;
    for (int64_t done = 0; done < width;) {
      done += sum_panel(columns + first, values + first, entries, dense + done, width, width - done,
                        product + row * width + done);
    }
  }
}

}  // namespace

const SparseProductKernels sparse_product_kernels = {multiply};

}  // namespace pyaan::PYAAN_ISA
