// Positions in UTF-8 text, counted in characters.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include <utf8proc.h>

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

// The length as Java counts it: a character above U+FFFF is two.
inline int64_t CountUtf16Units(std::string_view text) {
  return CountCharacters(text) +
         std::ranges::count_if(text, [](unsigned char c) { return c >= 0xf0; });
}

// Of the first character; -1 if it is not UTF-8.
inline int32_t CodePoint(std::string_view text) {
  int32_t code = 0;
  utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &code);
  return code;
}

inline void AppendCodePoint(int32_t code, std::string& out) {
  uint8_t bytes[4];
  out.append(bytes, bytes + utf8proc_encode_char(code, bytes));
}

// Removes the first character and returns it.
inline std::string_view TakeCharacter(std::string_view& text) {
  const std::string_view first = FirstCharacters(text, 1);
  text.remove_prefix(first.size());
  return first;
}

}  // namespace tailrace
