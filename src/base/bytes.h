// The primitives of the checkpoint's binary formats. Fixed-width numbers are little-endian.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "base/error.h"

namespace tailrace {

static_assert(std::endian::native == std::endian::little);

template <typename T>
T LoadUnaligned(const char* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}

template <typename T>
std::string_view BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

inline constexpr size_t kLongestVarint = 10;

// Returns the end of what it wrote.
inline char* WriteVarint(uint64_t value, char* out) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<char>(value | 0x80);
  *out++ = static_cast<char>(value);
  return out;
}

inline void PutVarint(std::string& out, uint64_t value) {
  if (value < 0x80) return out.push_back(static_cast<char>(value));
  char bytes[kLongestVarint];
  out.append(bytes, WriteVarint(value, bytes));
}

inline void PutSized(std::string& out, std::string_view bytes) {
  PutVarint(out, bytes.size());
  out.append(bytes);
}

class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool done() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  // Stored bytes are checksummed before they are read, so running out is an engine bug.
  std::string_view Take(size_t size) {
    TAILRACE_CHECK(size <= rest_.size());
    const std::string_view taken(rest_.data(), size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <typename T>
  T Fixed() {
    return LoadUnaligned<T>(Take(sizeof(T)).data());
  }

  uint64_t Varint() {
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      const auto byte = Fixed<uint8_t>();
      value |= uint64_t{byte & 0x7fU} << (shift & 63);
      if (byte < 0x80) return value;
    }
  }

  std::string_view Sized() { return Take(Varint()); }

 private:
  std::string_view rest_;
};

}  // namespace tailrace
