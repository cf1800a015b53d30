#pragma once

#include <string>
#include <string_view>

namespace tailrace {

// One byte of a JSON string, escaped if it must be.
void AppendJsonEscaped(char c, std::string& out);
// In quotes, with escapes.
void AppendJsonString(std::string_view text, std::string& out);

// The characters that have a short escape, and the letter of each.
inline constexpr std::string_view kJsonSpecial = "\"\\\b\f\n\r\t";
inline constexpr std::string_view kJsonEscapeLetters = "\"\\bfnrt";

}  // namespace tailrace
