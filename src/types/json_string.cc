#include "types/json_string.h"

#include <fmt/format.h>

namespace tailrace {

void AppendJsonEscaped(char c, std::string& out) {
  if (static_cast<unsigned char>(c) >= ' ' && c != '"' && c != '\\') {
    out += c;
  } else if (const size_t found = kJsonSpecial.find(c); found != std::string_view::npos) {
    out += {'\\', kJsonEscapeLetters[found]};
  } else {
    out += fmt::format("\\u{:04X}", static_cast<int>(c));
  }
}

void AppendJsonString(std::string_view text, std::string& out) {
  out += '"';
  for (const char c : text) AppendJsonEscaped(c, out);
  out += '"';
}

}  // namespace tailrace
