#include "formats/path_text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>

namespace tailrace {
namespace {

constexpr std::string_view kNullPartition = "__HIVE_DEFAULT_PARTITION__";

std::string Escape(std::string_view text, bool (*needs_escape)(unsigned char)) {
  std::string escaped;
  for (const char byte : text) {
    const auto code = static_cast<unsigned char>(byte);
    needs_escape(code) ? escaped += fmt::format("%{:02X}", code) : escaped += byte;
  }
  return escaped;
}

std::string HiveEscape(std::string_view text) {
  return Escape(text, [](unsigned char byte) {
    return byte < 0x20 ||
           std::string_view("\x7f\"#%'*/:=?\\{[]^").contains(static_cast<char>(byte));
  });
}

}  // namespace

std::string PartitionFolder(std::string_view column, const std::optional<std::string>& value) {
  return fmt::format("{}={}", HiveEscape(column),
                     value && !value->empty() ? HiveEscape(*value) : kNullPartition);
}

std::optional<std::pair<std::string, std::optional<std::string>>> ParsePartitionFolder(
    std::string_view name) {
  const size_t equals = name.find('=');
  if (equals == std::string_view::npos || equals == 0) return std::nullopt;
  const std::string_view value = name.substr(equals + 1);
  return std::pair(UriDecode(name.substr(0, equals)),
                   value == kNullPartition ? std::nullopt : std::optional(UriDecode(value)));
}

std::string UriEncode(std::string_view path) {
  return Escape(path, [](unsigned char byte) {
    return !absl::ascii_isalnum(byte) &&
           !std::string_view("/-._~!$&'()*+,;=:@").contains(static_cast<char>(byte));
  });
}

std::string UriDecode(std::string_view uri) {
  std::string path;
  for (size_t i = 0; i < uri.size(); ++i) {
    int byte = static_cast<unsigned char>(uri[i]);
    if (byte == '%' && i + 2 < uri.size() && absl::ascii_isxdigit(uri[i + 1]) &&
        absl::ascii_isxdigit(uri[i + 2]) && absl::SimpleHexAtoi(uri.substr(i + 1, 2), &byte)) {
      i += 2;
    }
    path.push_back(static_cast<char>(byte));
  }
  return path;
}

}  // namespace tailrace
