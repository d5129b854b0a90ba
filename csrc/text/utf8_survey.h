// Tells whether bytes are UTF-8, and how far from it if not, at close to the speed of memory.
#pragma once

#include <cstdint>
#include <string_view>

namespace pyaan {

struct Utf8Survey {
  int64_t lines = 0;           // LF bytes.
  int64_t multibyte = 0;       // Well-formed characters beyond ASCII.
  int64_t invalid = 0;         // Bytes that belong to no well-formed character.
  int64_t first_invalid = -1;  // The position of the first.
};

Utf8Survey survey_utf8(std::string_view bytes);

}  // namespace pyaan
