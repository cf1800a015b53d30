// Positions in UTF-8 text, counted in characters.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace tailrace {

constexpr bool StartsCharacter(char byte) { return (byte & 0xc0) != 0x80; }

inline int64_t CountCharacters(std::string_view text) {
  return std::ranges::count_if(text, StartsCharacter);
}

// The first `count` characters, or as many as there are.
inline std::string_view FirstCharacters(std::string_view text, int64_t count) {
  size_t end = 0;
  for (; count > 0 && end < text.size(); --count) {
    for (++end; end < text.size() && !StartsCharacter(text[end]);) ++end;
  }
  return text.substr(0, end);
}

}  // namespace tailrace
