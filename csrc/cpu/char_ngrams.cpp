#include "cpu/char_ngrams.h"

#include "cpu/simd.h"
#include "text/hashing.h"

namespace pyaan::PYAAN_ISA {
namespace {

using Bits = Vec<uint32_t>;

// hash_next_byte(), with each lane's lowest byte.
PYAAN_INLINE Bits with_byte(Bits hashes, Bits bytes) {
  return (hashes ^ (Bits)((Vec<int32_t>)(bytes << 24) >> 24)) * kHashFactor;
}

void extend(uint32_t* hashes, const uint32_t* characters, int64_t count, int widest) {
  for (int64_t i = 0; i < count; i += kLanes<uint32_t>) {
    Bits bytes = load(characters + i), grown = with_byte(load(hashes + i), bytes);
    for (int byte = 1; byte < widest; ++byte) {
      bytes >>= 8;
      grown = bytes != 0 ? with_byte(grown, bytes) : grown;
    }
    store(hashes + i, grown);
  }
}

}  // namespace

const CharNgramKernels char_ngram_kernels = {extend};

}  // namespace pyaan::PYAAN_ISA
