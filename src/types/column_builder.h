// Builds columns a value at a time. Unlike Arrow's builders, an append is a few inlined
// instructions with no Status, and rows can be taken back.
#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>
#include <vector>

#include "types/chunk.h"

namespace tailrace {

// Bytes that grow at the end and become an Arrow buffer without a copy.
class ByteBuffer {
 public:
  // Readable bytes after the end of a finished buffer, which vectorised parsers need.
  static constexpr size_t kPadding = 64;

  size_t size() const { return size_; }
  char* data() { return data_; }
  const char* data() const { return data_; }

  // Adds `bytes` bytes for the caller to fill.
  char* Extend(size_t bytes) {
    if (size_ + bytes >= capacity_) [[unlikely]] {
      Grow(size_ + bytes);
    }
    size_ += bytes;
    return data_ + size_ - bytes;
  }
  template <typename T>
  void Push(T value) {
    std::memcpy(Extend(sizeof(T)), &value, sizeof(T));
  }
  void Append(std::string_view text) {
    if (!text.empty()) std::memcpy(Extend(text.size()), text.data(), text.size());
  }
  void Truncate(size_t bytes) { size_ = bytes; }
  // Leaves this empty. Its next allocation is sized after this one.
  std::shared_ptr<arrow::Buffer> Finish();

 private:
  void Grow(size_t bytes);

  std::shared_ptr<arrow::ResizableBuffer> buffer_;
  char* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
  size_t expected_size_ = 0;
};

class ColumnBuilder {
 public:
  explicit ColumnBuilder(TypePtr type);

  const TypePtr& type() const { return type_; }
  int64_t rows() const { return rows_; }
  // A struct's fields, an array's element, or a map's key and value.
  ColumnBuilder& child(size_t index) { return children_[index]; }

  // `T` has the width of the type's values: bool for boolean, __int128 for a decimal.
  template <typename T>
  void Append(T value) {
    values_.Push(value);
    ++rows_;
  }
  // For any type stored as a whole number. Keeps the low bits.
  void AppendInteger(int64_t value) {
    std::memcpy(values_.Extend(sizeof(value)), &value, sizeof(value));
    values_.Truncate(++rows_ * width_);
  }
  void AppendString(std::string_view value) {
    values_.Append(value);
    EndRowAt(values_.size());
  }
  // End a row whose contents have been appended to the children.
  void EndStruct() { ++rows_; }
  void EndList() { EndRowAt(children_[0].rows()); }
  void AppendNull();
  // Copies a value, which may be null, from an array of the same type.
  void AppendFrom(const arrow::Array& array, int64_t row);

  // Keeps the first `rows` rows, and drops whatever a row not yet ended has put in the children.
  void Truncate(int64_t rows);
  // Leaves the builder empty and ready for more.
  ArrayPtr Finish();

  [[noreturn]] static void FailTooLarge();

 private:
  enum class Layout : uint8_t { kFixed, kString, kList, kStruct };

  void EndRowAt(size_t end) {
    if (end > INT32_MAX) [[unlikely]] {
      FailTooLarge();
    }
    offsets_.Push(static_cast<int32_t>(end));
    ++rows_;
  }
  int32_t OffsetAt(int64_t row) const;

  TypePtr type_;
  Layout layout_ = Layout::kFixed;
  size_t width_ = 0;
  int64_t rows_ = 0;
  ByteBuffer values_;
  ByteBuffer offsets_;
  // Listing the nulls makes a value that is not null cost nothing.
  std::vector<int32_t> null_rows_;
  std::vector<ColumnBuilder> children_;
};

// A bitmap from one byte, 0 or 1, for each bit.
std::shared_ptr<arrow::Buffer> PackBits(const void* bytes, int64_t count);

}  // namespace tailrace
