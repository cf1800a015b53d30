#include "base/arena.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/error.h"
#include "base/short_bytes.h"

namespace tailrace {

void Arena::AddPage() {
  const auto size = static_cast<size_t>(std::clamp<int64_t>(bytes_ / 4, 16 << 10, 1 << 20));
  next_ = pages_.emplace_back(std::make_unique_for_overwrite<char[]>(size)).get();
  end_ = next_ + size;
  bytes_ += static_cast<int64_t>(size);
}

char* Arena::AllocateLarge(size_t size) {
  char* block = *large_.insert(new char[size]).first;
  bytes_ += static_cast<int64_t>(size);
  return block;
}

void Arena::FreeLarge(char* block, size_t size) {
  large_.erase(block);
  delete[] block;
  bytes_ -= static_cast<int64_t>(size);
}

void Arena::Clear() {
  for (const char* block : large_) delete[] block;
  large_.clear();
  pages_.clear();
  free_.fill(nullptr);
  next_ = end_ = nullptr;
  bytes_ = 0;
}

void Blob::Grow(size_t size, Arena& arena) {
  if (size > (size_t{1} << 30)) {
    Fail(ErrorKind::kRuntime, "STATE_VALUE_TOO_LARGE",
         "The state of one key is over the limit of 1 GiB.");
  }
  const size_t capacity = std::bit_ceil(std::max<size_t>(size, 16));
  char* grown = arena.Allocate(capacity);
  if (data_ != nullptr) {
    std::memcpy(grown, data_, size_);
    arena.Free(data_, capacity_);
  }
  data_ = grown;
  capacity_ = static_cast<uint32_t>(capacity);
}

void Blob::Release(Arena& arena) {
  if (data_ != nullptr) arena.Free(data_, capacity_);
  *this = Blob();
}

void ValueLayout::Pack(char* value, std::string& out) const {
  const size_t start = out.size();
  size_t most = start + fixed_bytes;
  for (int i = 0; i < blobs; ++i) most += kLongestVarint + blob(value, i).size();
  out.resize_and_overwrite(most, [&](char* base, size_t) {
    char* end = CopyBytes({value, static_cast<size_t>(fixed_bytes)}, base + start);
    for (int i = 0; i < blobs; ++i)
      end = CopyBytes(blob(value, i).view(), WriteVarint(blob(value, i).size(), end));
    return end - base;
  });
}

void ValueLayout::Unpack(std::string_view packed, char* value, Arena& arena) const {
  ByteReader reader(packed);
  std::memcpy(value, reader.Take(fixed_bytes).data(), fixed_bytes);
  for (int i = 0; i < blobs; ++i) blob(value, i).Assign(reader.Sized(), arena);
}

void ValueLayout::Release(char* value, Arena& arena) const {
  for (int i = 0; i < blobs; ++i) blob(value, i).Release(arena);
}

}  // namespace tailrace
