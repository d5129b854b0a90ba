#include "text/utf8_survey.h"

#include <algorithm>
#include <array>

namespace pyaan {
namespace {

// The automaton of table 3-7 in the Unicode standard. A state is a bit position, and each byte's entry packs
// the next state for every current one, so that a step is a single shift.
enum State : uint64_t {
  kError = 0,
  kStart = 6,
  kOneMore = 12,
  kTwoMore = 18,
  kThreeMore = 24,
  kAfterE0 = 30,
  kAfterED = 36,
  kAfterF0 = 42,
  kAfterF4 = 48,
};

constexpr std::array<uint64_t, 256> make_transitions() {
  std::array<uint64_t, 256> table{};
  const auto allow = [&table](State from, int low, int high, State to) {
    for (int byte = low; byte <= high; ++byte) table[byte] |= uint64_t(to) << from;
  };
  allow(kStart, 0x00, 0x7F, kStart);
  allow(kStart, 0xC2, 0xDF, kOneMore);
  allow(kStart, 0xE0, 0xE0, kAfterE0);
  allow(kStart, 0xE1, 0xEC, kTwoMore);
  allow(kStart, 0xED, 0xED, kAfterED);
  allow(kStart, 0xEE, 0xEF, kTwoMore);
  allow(kStart, 0xF0, 0xF0, kAfterF0);
  allow(kStart, 0xF1, 0xF3, kThreeMore);
  allow(kStart, 0xF4, 0xF4, kAfterF4);
  allow(kOneMore, 0x80, 0xBF, kStart);
  allow(kTwoMore, 0x80, 0xBF, kOneMore);
  allow(kThreeMore, 0x80, 0xBF, kTwoMore);
  allow(kAfterE0, 0xA0, 0xBF, kOneMore);
  allow(kAfterED, 0x80, 0x9F, kOneMore);
  allow(kAfterF0, 0x90, 0xBF, kTwoMore);
  allow(kAfterF4, 0x80, 0x8F, kTwoMore);
  return table;
}

constexpr std::array<uint64_t, 256> kTransitions = make_transitions();
constexpr int64_t kPiece = 240;  // Few enough bytes to count them in 8-bit lanes.

// Only the low six bits of the result are the state.
uint64_t step(uint64_t state, uint8_t byte) { return kTransitions[byte] >> (state & 63); }

void count_characters(const uint8_t* bytes, int64_t size, Utf8Survey& survey) {
  survey.multibyte = 0;
  for (int64_t start = 0; start < size;) {
    uint64_t state = kStart;
    int64_t end = start;
    do {
      state = step(state, bytes[end++]) & 63;
    } while (state > kStart && end < size);
    if (state == kStart) {
      survey.multibyte += end - start > 1;
      start = end;
    } else {
      if (survey.invalid++ == 0) survey.first_invalid = start;
      ++start;
    }
  }
}

}  // namespace

Utf8Survey survey_utf8(std::string_view text) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  const auto size = int64_t(text.size());
  Utf8Survey survey;
  uint64_t state = kStart;
  for (int64_t start = 0; start < size; start += kPiece) {
    const int64_t end = std::min(start + kPiece, size);
    uint8_t lines = 0, all_bits = 0;
    for (int64_t i = start; i < end; ++i) {
      lines += bytes[i] == '\n';
      all_bits |= bytes[i];
    }
    survey.lines += lines;
    if (all_bits < 0x80 && (state & 63) == kStart) continue;
    uint8_t lead_bytes = 0;
    for (int64_t i = start; i < end; ++i) lead_bytes += bytes[i] >= 0xC0;
    survey.multibyte += lead_bytes;
    for (int64_t i = start; i < end; ++i) state = step(state, bytes[i]);
  }
  if ((state & 63) != kStart) count_characters(bytes, size, survey);
  return survey;
}

}  // namespace pyaan
