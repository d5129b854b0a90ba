// Words and their ids, in order of first appearance. Any number of threads may read it while none adds.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "text/tokenizer.h"

namespace pyaan {

class Vocabulary {
 public:
  static constexpr int32_t kUnknown = -1, kWordsAhead = 12;

  int32_t size() const { return int32_t(offsets_.size() - 1); }
  std::string_view word(int32_t id) const {
    return {bytes_.data() + offsets_[id], size_t(offsets_[id + 1] - offsets_[id])};
  }

  int32_t find(std::string_view word) const;
  int32_t add(std::string_view word);          // Returns the id, old or new.
  void prefetch(std::string_view word) const;  // Best kWordsAhead before its turn.

  // The ids of the `count` tokens that the tokenizer holds.
  void find_all(const Tokenizer& tokenizer, int64_t count, int32_t* ids) const;

 private:
  // Most words fit in `head`, so a look-up reads one cache line and no string.
  struct Slot {
    uint64_t head;
    uint32_t size;
    int32_t id_plus_one;  // 0 in an empty slot.
  };

  uint64_t home(std::string_view word, uint64_t head) const;
  Slot& slot_of(std::string_view word, uint64_t head, uint64_t position) const;
  void grow();

  std::string bytes_;  // All words end to end.
  std::vector<int64_t> offsets_{0};
  int shift_ = 64 - 8;
  Buffer<Slot> slots_{1 << 8};
};

}  // namespace pyaan
