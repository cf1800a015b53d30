// Keys, names and most strings are a few words long, and a call of memcpy or memcmp would cost more
// than the work. These cover such a string with words that overlap.
#pragma once

#include <cstring>
#include <string_view>

#include "base/bytes.h"

namespace tailrace {

// Returns the end of what it wrote.
[[gnu::always_inline]] inline char* CopyBytes(std::string_view bytes, char* out) {
  const size_t size = bytes.size();
  const auto copy_ends = [&]<size_t kWidth> {
    std::memcpy(out, bytes.data(), kWidth);
    std::memcpy(out + size - kWidth, bytes.data() + size - kWidth, kWidth);
  };
  if (size > 32) {
    std::memcpy(out, bytes.data(), size);
  } else if (size >= 16) {
    copy_ends.operator()<16>();
  } else if (size >= 8) {
    copy_ends.operator()<8>();
  } else if (size >= 4) {
    copy_ends.operator()<4>();
  } else if (size > 0) {
    copy_ends.operator()<1>();
    out[size / 2] = bytes[size / 2];
  }
  return out + size;
}

[[gnu::always_inline]] inline bool SameBytes(std::string_view a, std::string_view b) {
  const size_t size = a.size();
  if (size != b.size()) return false;
  const auto differs = [&]<typename Word>(Word, size_t at) {
    return LoadUnaligned<Word>(&a[at]) ^ LoadUnaligned<Word>(&b[at]);
  };
  if (size > 24) return a == b;
  if (size >= 8)
    return (differs(uint64_t{}, 0) | differs(uint64_t{}, size / 2 - 4) |
            differs(uint64_t{}, size - 8)) == 0;
  if (size >= 4) return (differs(uint32_t{}, 0) | differs(uint32_t{}, size - 4)) == 0;
  return size == 0 || (a[0] == b[0] && a[size / 2] == b[size / 2] && a[size - 1] == b[size - 1]);
}

}  // namespace tailrace
