#include "base/uuid.h"

#include <absl/random/random.h>
#include <absl/strings/escaping.h>
#include <fmt/format.h>

namespace tailrace {

std::string NewUuid() {
  thread_local absl::BitGen generator;
  const uint64_t high = generator();
  const uint64_t low = generator();
  return fmt::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}", high >> 32, (high >> 16) & 0xffff,
                     high & 0xfff, 0x8000 | ((low >> 48) & 0x3fff), low & 0xffff'ffff'ffff);
}

std::string UuidText(std::string_view bytes) {
  std::string text = absl::BytesToHexString(bytes);
  for (const size_t at : {20, 16, 12, 8}) text.insert(at, "-");
  return text;
}

}  // namespace tailrace
