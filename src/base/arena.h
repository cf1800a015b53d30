#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

namespace tailrace {

// Memory for many small records: it knows how much it holds, and frees it all at once. Blocks are
// 8-byte aligned. One thread uses it at a time.
class Arena {
 public:
  Arena() = default;
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() { Clear(); }

  char* Allocate(size_t size) {
    if (size > kLargestPooled) return AllocateLarge(size);
    size = RoundUp(size);
    if (FreeBlock*& head = free_[size / kGrain]; head != nullptr) {
      FreeBlock* block = head;
      head = block->next;
      return reinterpret_cast<char*>(block);
    }
    if (size > static_cast<size_t>(end_ - next_)) AddPage();
    next_ += size;
    return next_ - size;
  }

  // `size` is what was asked of Allocate.
  void Free(char* block, size_t size) {
    if (size > kLargestPooled) return FreeLarge(block, size);
    FreeBlock*& head = free_[RoundUp(size) / kGrain];
    head = new (block) FreeBlock{head};
  }

  void Clear();
  int64_t bytes() const { return bytes_; }

 private:
  struct FreeBlock {
    FreeBlock* next;
  };
  static constexpr size_t kGrain = 8;
  static constexpr size_t kLargestPooled = 4096;
  static size_t RoundUp(size_t size) { return (size + kGrain - 1) / kGrain * kGrain; }

  void AddPage();
  char* AllocateLarge(size_t size);
  void FreeLarge(char* block, size_t size);

  std::array<FreeBlock*, (kLargestPooled / kGrain) + 1> free_{};
  std::vector<std::unique_ptr<char[]>> pages_;
  std::set<char*> large_;
  char* next_ = nullptr;
  char* end_ = nullptr;
  int64_t bytes_ = 0;
};

// A byte string in an arena. All zeros is an empty one, and it needs no destructor.
class Blob {
 public:
  std::string_view view() const { return {data_, size_}; }
  char* data() const { return data_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  // `bytes` must not lie in this blob.
  void Append(std::string_view bytes, Arena& arena) {
    bytes.copy(Extend(bytes.size(), arena), bytes.size());
  }
  // Adds bytes for the caller to fill.
  char* Extend(size_t bytes, Arena& arena) {
    if (size_ + bytes > capacity_) Grow(size_ + bytes, arena);
    return data_ + std::exchange(size_, size_ + bytes);
  }
  void Assign(std::string_view bytes, Arena& arena) {
    size_ = 0;
    Append(bytes, arena);
  }
  void Truncate(size_t size) { size_ = static_cast<uint32_t>(size); }
  void Release(Arena& arena);

 private:
  void Grow(size_t size, Arena& arena);

  char* data_;
  uint32_t size_;
  uint32_t capacity_;
};

// The shape of a value in keyed state: plain bytes, then blobs. All zeros is a new value.
struct ValueLayout {
  int fixed_bytes = 0;  // A multiple of 8.
  int blobs = 0;

  int size() const { return fixed_bytes + (blobs * static_cast<int>(sizeof(Blob))); }
  Blob& blob(char* value, int index) const {
    return reinterpret_cast<Blob*>(value + fixed_bytes)[index];
  }

  // The stored form: the plain bytes, then each blob with its length.
  void Pack(char* value, std::string& out) const;
  void Unpack(std::string_view packed, char* value, Arena& arena) const;
  void Release(char* value, Arena& arena) const;
};

}  // namespace tailrace
