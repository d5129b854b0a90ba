// fastText's hashes of words and n-grams, sign extensions included. They are part of the model format.
// Kernels and CUDA code include this, so it uses no library and its functions are static.
#pragma once

#include <cstddef>
#include <cstdint>

#if defined(__CUDACC__)
#define PYAAN_HASH_FUNCTION static inline __host__ __device__
#else
#define PYAAN_HASH_FUNCTION static inline
#endif

namespace pyaan {

constexpr uint32_t kEmptyHash = 2166136261u, kHashFactor = 16777619u;

PYAAN_HASH_FUNCTION uint32_t hash_next_byte(uint32_t hash, char byte) {
  return (hash ^ uint32_t(int32_t(int8_t(byte)))) * kHashFactor;
}

PYAAN_HASH_FUNCTION uint32_t hash_word(const char* bytes, size_t size) {
  uint32_t hash = kEmptyHash;
  for (size_t i = 0; i < size; ++i) hash = hash_next_byte(hash, bytes[i]);
  return hash;
}

// An n-gram's hash starts from its first word's and takes in one more word at a time.
// Its bucket is that hash modulo the number of buckets.
PYAAN_HASH_FUNCTION uint64_t start_ngram(uint32_t word) { return uint64_t(int64_t(int32_t(word))); }

PYAAN_HASH_FUNCTION uint64_t extend_ngram(uint64_t ngram, uint32_t word) {
  return ngram * 116049371u + start_ngram(word);
}

PYAAN_HASH_FUNCTION uint64_t bigram_bucket(uint32_t first, uint32_t second, uint64_t buckets) {
  return extend_ngram(start_ngram(first), second) % buckets;
}

}  // namespace pyaan
