// The bag's two passes. torch/schemas.cpp describes the arrays.
#pragma once

#include <vector>

#include "cpu/bigram_bag.h"
#include "text/hashing.h"
#include "torch/table_gradient.h"

namespace pyaan::ops {

// Writes one text's rows. Returns false, with -1 in its place, if bucket_rows names a row beyond the table.
inline bool find_rows(const BagTexts& texts, int64_t text, int32_t* rows) {
  const int64_t *offsets = texts.offsets, buckets = texts.buckets, table_rows = texts.table_rows;
  const int32_t *word_hashes = texts.word_hashes, *bucket_rows = texts.bucket_rows;
  const int64_t *begin = texts.tokens + offsets[text], length = offsets[text + 1] - offsets[text];
  if (!buckets) std::copy_n(begin, length, rows);
  if (!buckets || length == 0) return true;

  const auto hash = [&](int64_t t) { return uint32_t(word_hashes ? word_hashes[begin[t]] : begin[t]); };
  const int64_t first_bucket = bucket_rows ? 0 : table_rows - buckets;
  for (int64_t t = 0; t < length; ++t) {
    rows[2 * t] = int32_t(begin[t]);
    rows[2 * t + 1] =
        t + 1 < length ? int32_t(first_bucket + bigram_bucket(hash(t), hash(t + 1), buckets)) : -1;
  }
  // A loop of its own, so that many of these cache misses overlap.
  bool valid = true;
  for (int64_t t = 0; bucket_rows && t + 1 < length; ++t) {
    const int32_t row = bucket_rows[rows[2 * t + 1]];
    const bool fits = row >= -1 && row < table_rows;
    rows[2 * t + 1] = fits ? row : -1;
    valid &= fits;
  }
  return valid;
}

// Each thread owns a run of texts. Returns false if bucket_rows is invalid.
template <class T>
bool bag_forward(const BagTable<T>& table, const BagTexts& texts, const BagResult<T>& out,
                 const Workers& workers) {
  const auto forward = bag_kernels().of<T>().forward;
  const int64_t per_token = texts.buckets ? 2 : 1, features = texts.offsets[texts.count] * per_token;
  const int parts = workers.parts_for(kLoadCost * features * padded(table.width + table.gate_width));
  const Scratch<int32_t> rows(features, 1);
  std::vector<char> valid(parts, true);
  workers.run(parts, [&](int part) {
    const Range mine = share_segments(texts.offsets, texts.count, part, parts);
    for (int64_t b = mine.begin; b < mine.end; ++b) {
      const int64_t first = texts.offsets[b] * per_token, count = texts.offsets[b + 1] * per_token - first;
      if (!find_rows(texts, b, rows[first])) valid[part] = false;
      std::copy_n(rows[first], count, out.rows + first);
      // The last word starts no bigram.
      const int64_t real = texts.buckets && count ? count - 1 : count;
      out.scales[b] = forward(table, rows[first], real, texts.normalize, out.plain + b * table.width,
                              out.gated + b * table.gate_width);
    }
  });
  return std::count(valid.begin(), valid.end(), false) == 0;
}

// Each thread owns its share of the rows in use. `groups` groups the features, which `offsets` cuts into
// texts.
template <class T>
void bag_backward(const BagTable<T>& table, const BagGradient<T>& gradient, const RowGroups& groups,
                  const int64_t* offsets, int64_t texts, const TableGradient<T>& grad_vectors,
                  const TableGradient<T>& grad_gates, const Workers& workers) {
  constexpr int64_t kLookAhead = 8, kRowCost = 8;
  const auto backward = bag_kernels().of<T>().backward;
  const int64_t D = table.width, G = table.gate_width;
  const Scratch<int32_t> text_of(offsets[texts], 1), texts_by_row(offsets[texts], 1);
  for (int64_t b = 0; b < texts; ++b) std::fill(text_of[offsets[b]], text_of[offsets[b + 1]], int32_t(b));

  const int parts =
      workers.parts_for(kLoadCost * std::max(offsets[texts], grad_vectors.count) * padded(D + G));
  const Scratch<T> unwanted(parts, padded(D + G));
  workers.run(parts, [&](int part) {
    for (const Range mine : deal_groups(groups, part, parts, kRowCost)) {
      for (int64_t i = groups.starts[mine.begin]; i < groups.starts[mine.end]; ++i) {
        *texts_by_row[i] = *text_of[groups.members[i]];
      }
      for (int64_t g = mine.begin; g < mine.end; ++g) {
        if (table.gates && g + kLookAhead < mine.end) {
          prefetch_row(table.vectors + groups.rows[g + kLookAhead] * D, D);
          prefetch_row(table.gates + groups.rows[g + kLookAhead] * G, G);
        }
        backward(table, gradient, groups.rows[g], texts_by_row[groups.starts[g]], groups.count_of(g),
                 grad_vectors.values ? grad_vectors.of(groups, g) : unwanted[part],
                 grad_gates.values ? grad_gates.of(groups, g) : unwanted[part] + D);
      }
    }
    grad_vectors.clear_unused(groups, part, parts);
    grad_gates.clear_unused(groups, part, parts);
  });
}

}  // namespace pyaan::ops
