#include "scbow/held_out.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "cpu/losses.h"
#include "cpu/matrix_product.h"
#include "cpu/rows.h"

namespace pyaan {

std::vector<float> held_out_logits(const Examples& examples, const Parameters& parameters, int64_t classes,
                                   const std::vector<int64_t>& texts, const float* own_updates,
                                   float total_rate, bool softmax) {
  const int64_t count = int64_t(texts.size()), width = parameters.width;
  std::vector<float> logits(count * classes);
  // Had a text been missing, the others would have made up for part of its updates: the more so in a feature
  // that many of them have, the longer the run, and the fewer labels they are spread over. The constants are
  // fitted to texts that were really held out, with true labels and with random ones.
  const float response = (softmax ? 0.15f : 1.2f) * total_rate / std::pow(float(classes), 0.6f);
  PerThread<Buffer<uint8_t>> scratch(examples.shards, examples.table_rows());
  parallel_for((count + kTile - 1) / kTile, examples.shards, [&](int64_t tile, int worker) {
    uint8_t* listings = scratch[worker].data();
    const Buffer<float> sum(padded(width)), columns(width * kTile),
        products(parameters.output ? classes * kTile : 0);
    std::vector<int32_t> rows;
    const int64_t first = tile * kTile, size = std::min(kTile, count - first);
    for (int64_t t = 0; t < size; ++t) {
      const Range own = examples.of(texts[first + t]);
      rows.assign(examples.rows.data() + own.begin, examples.rows.data() + own.end);
      size_t kept = 0;
      for (const int32_t row : rows) {
        __builtin_prefetch(&examples.idf_squared[row]), __builtin_prefetch(&examples.crowd[row]);
        rows[kept] = row;
        kept += !examples.barely_kept[row];
      }
      float idf_squared = 0;  // A row that is listed k times counts k^2 times.
      for (size_t i = 0; i < kept; ++i)
        idf_squared += examples.idf_squared[rows[i]] * float(2 * listings[rows[i]]++ + 1);
      float own_idf_squared = 0;
      for (size_t i = 0; i < kept; ++i) {
        const float times = std::exchange(listings[rows[i]], 0);
        own_idf_squared += examples.idf_squared[rows[i]] * times * times /
                           (1 + response / idf_squared * examples.crowd[rows[i]]);
      }
      row_kernels().f32.sum(parameters.table, row_stride(width), rows.data(), int64_t(kept), nullptr,
                            sum.data());
      const float scale = kept ? 1 / std::sqrt(idf_squared) : 0;
      const float own_share = examples.scale[texts[first + t]] * own_idf_squared;
      for (int64_t d = 0; d < width; ++d) {
        columns[d * kTile + t] = scale * (sum[d] - own_share * own_updates[(first + t) * width + d]);
      }
    }
    if (parameters.output) {
      product_kernels().f32.multiply({parameters.output, width, 1}, {columns.data(), kTile}, classes, width,
                                     kTile, {products.data(), kTile});
    }
    const float* result = parameters.output ? products.data() : columns.data();
    for (int64_t t = 0; t < size; ++t) {
      for (int64_t c = 0; c < classes; ++c) logits[(first + t) * classes + c] = result[c * kTile + t];
    }
  });
  return logits;
}

}  // namespace pyaan
