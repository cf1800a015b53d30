#include "base/uuid.h"

#include <unistd.h>

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include "base/error.h"

namespace tailrace {

uint64_t RandomWord() {
  uint64_t word = 0;
  TAILRACE_CHECK(getentropy(&word, sizeof(word)) == 0);
  return word;
}

std::string NewUuid() {
  const uint64_t high = RandomWord();
  const uint64_t low = RandomWord();
  return fmt::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}", high >> 32, (high >> 16) & 0xffff,
                     high & 0xfff, 0x8000 | ((low >> 48) & 0x3fff), low & 0xffff'ffff'ffff);
}

std::string UuidText(std::string_view bytes) {
  std::string text = absl::BytesToHexString(bytes);
  for (const size_t at : {20, 16, 12, 8}) text.insert(at, "-");
  return text;
}

}  // namespace tailrace
