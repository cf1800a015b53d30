#include "connectors/eventhubs/properties.h"

#include <algorithm>
#include <bit>

#include <absl/strings/str_join.h>

#include "base/json.h"
#include "base/uuid.h"
#include "types/text.h"

namespace tailrace {
namespace {

bool IsText(std::string_view bytes) {
  return std::ranges::none_of(bytes, [](unsigned char byte) { return byte < '\t'; }) &&
         ValidText(bytes) == bytes;
}

// As the connector writes a byte array.
std::string ByteList(std::string_view bytes) {
  return "[" +
         absl::StrJoin(
             bytes, ",",
             [](std::string* out, char byte) { AppendInteger(static_cast<int8_t>(byte), *out); }) +
         "]";
}

// Nullopt unless the bytes are exactly one AMQP value of a simple type.
std::optional<std::string> FromAmqp(std::string_view bytes) {
  if (bytes.empty()) return std::nullopt;
  const auto code = static_cast<uint8_t>(bytes[0]);
  // The high half of the code gives the width of the value, or of its length.
  constexpr int kWidths[16] = {-1, -1, -1, -1, 0, 1, 2, 4, 8, 16, 1, 4, -1, -1, -1, -1};
  const int width = kWidths[code >> 4];
  if (width < 0 || bytes.size() <= width) return std::nullopt;
  uint64_t number = 0;
  for (const char byte : bytes.substr(1, width)) number = number << 8 | static_cast<uint8_t>(byte);
  const std::string_view rest = bytes.substr(1 + width);
  if (rest.size() != (code >= 0xa0 ? number : 0)) return std::nullopt;
  std::string text;
  switch (code) {
    case 0x40:
      return "null";
    case 0x41:
    case 0x42:
    case 0x56:
      return code == 0x41 || number != 0 ? "true" : "false";
    case 0x43:
    case 0x44:
    case 0x50:
    case 0x52:
    case 0x53:
    case 0x60:
    case 0x70:
    case 0x80:
      return std::to_string(number);
    case 0x51:
    case 0x54:
    case 0x55:
    case 0x61:
    case 0x71:
    case 0x81:
    case 0x83:
      return std::to_string(static_cast<int64_t>(number << (64 - 8 * width)) >> (64 - 8 * width));
    case 0x72:
      AppendFloat(std::bit_cast<float>(static_cast<uint32_t>(number)), text);
      return text;
    case 0x82:
      AppendDouble(std::bit_cast<double>(number), text);
      return text;
    case 0x98:
      return UuidText(bytes.substr(1));
    case 0xa0:
    case 0xb0:
      return ByteList(rest);
    case 0xa1:
    case 0xa3:
    case 0xb1:
    case 0xb3:
      return ValidText(rest);
    default:
      return std::nullopt;
  }
}

// The endpoint passes these on as plain bytes, whoever sent them.
bool IsNeverEncoded(std::string_view name) {
  constexpr std::string_view kNames[] = {"message-id",   "user-id",      "to",
                                         "reply-to",     "content-type", "content-encoding",
                                         "creation-time"};
  return std::ranges::contains(kNames, name);
}

}  // namespace

bool IsSystemProperty(std::string_view name) {
  return name.starts_with("x-opt-") || IsNeverEncoded(name);
}

// "T1" is also AMQP's number 49. An event has one sender, so its values are decoded only if all of
// them can be, and one is not text as it stands.
std::map<std::string, std::optional<std::string>> PropertiesOf(const kafka::Headers& headers) {
  bool all_decode = true;
  bool all_text = true;
  for (const auto& [name, bytes] : headers) {
    if (!bytes || IsSystemProperty(name)) continue;
    all_decode = all_decode && FromAmqp(*bytes);
    all_text = all_text && IsText(*bytes);
  }
  std::map<std::string, std::optional<std::string>> properties;
  for (const auto& [name, bytes] : headers) {
    std::optional<std::string>& value = properties[std::string(name)] = std::nullopt;
    if (!bytes) continue;
    if (IsSystemProperty(name) ? !IsNeverEncoded(name) && !IsText(*bytes) : all_decode && !all_text)
      value = FromAmqp(*bytes);
    if (!value) value = IsText(*bytes) ? std::string(*bytes) : ByteList(*bytes);
  }
  return properties;
}

}  // namespace tailrace
