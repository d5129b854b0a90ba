// No loop here branches on the data, and each prefetches what the next one reads.
#include "cpu/row_lookup.h"

namespace pyaan::PYAAN_ISA {
namespace {

int64_t find(const KeyGroup* groups, const int32_t* rows, int32_t* keys, int64_t count) {
  int64_t found = 0;
  for (int64_t i = 0; i < count; ++i) {
    const KeyGroup group = groups[uint32_t(keys[i]) / 32];
    const uint32_t bit = uint32_t(keys[i]) % 32;
    const uint32_t present = group.present >> bit & 1;
    const uint32_t place = group.before + __builtin_popcount(group.present & ((1u << bit) - 1));
    __builtin_prefetch(rows + (place & -present));
    keys[found] = int32_t(place);
    found += present;
  }
  for (int64_t i = 0; i < found; ++i) keys[i] = rows[keys[i]];
  return found;
}

int64_t drop_repeats(int32_t* rows, int64_t count, int32_t* repeats, uint8_t* seen, const float* idf_squared,
                     float* total_idf_squared) {
  int64_t kept = 0;
  for (int64_t i = 0; i < count; ++i) {
    const uint32_t row = rows[i], byte = seen[row / 8];
    __builtin_prefetch(idf_squared + row);
    seen[row / 8] = uint8_t(byte | 1 << row % 8);
    rows[kept] = repeats[i - kept] = int32_t(row);
    kept += ~byte >> row % 8 & 1;
  }
  float sum = 0;
  for (int64_t i = 0; i < kept; ++i) {
    sum += idf_squared[rows[i]];
    seen[uint32_t(rows[i]) / 8] = 0;
  }
  *total_idf_squared = sum;
  return kept;
}

}  // namespace

const RowLookupKernels row_lookup_kernels = {find, drop_repeats};

}  // namespace pyaan::PYAAN_ISA
