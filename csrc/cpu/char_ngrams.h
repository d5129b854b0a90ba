// The hashes of all character n-grams of a text grow together, a character at a time.
#pragma once

#include <cstdint>

#include "cpu/isa.h"

namespace pyaan {

struct CharNgramKernels {
  // Takes characters[i] into hashes[i], for i up to padded(count). A character's bytes are packed into 32
  // bits, the first lowest, and none has more than `widest`.
  void (*extend)(uint32_t* hashes, const uint32_t* characters, int64_t count, int widest);
};

PYAAN_DECLARE_KERNELS(CharNgramKernels, char_ngram_kernels)

}  // namespace pyaan
