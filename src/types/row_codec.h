// Rows as byte strings, for keys and for rows kept in state. Comparing two encodings byte by byte
// gives Spark's ascending order, nulls first. The format is stored: see docs/checkpoint-format.md.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "types/chunk.h"

namespace tailrace {

// A list of byte strings in one buffer.
class ByteRows {
 public:
  int64_t size() const { return static_cast<int64_t>(ends_.size()) - 1; }
  size_t bytes() const { return data_.size(); }
  std::string_view operator[](int64_t row) const {
    return {data_.data() + ends_[row], ends_[row + 1] - ends_[row]};
  }

  // To add a row, append to tail() and then call EndRow().
  std::string& tail() { return data_; }
  void EndRow() { ends_.push_back(data_.size()); }
  void Add(std::string_view row) {
    data_.append(row);
    EndRow();
  }
  void Clear() {
    data_.clear();
    ends_.resize(1);
  }

 private:
  friend ByteRows EncodeRows(std::span<const ArrayPtr> columns, int64_t rows, bool as_keys);
  std::string data_;
  std::vector<size_t> ends_{0};
};

// As keys, all NaNs encode alike, and so do 0.0 and -0.0.
ByteRows EncodeRows(std::span<const ArrayPtr> columns, int64_t rows, bool as_keys);

// Decodes one value at each cursor and moves the cursor past it. A null cursor gives a null.
ArrayPtr DecodeColumn(const TypePtr& type, std::span<const char*> cursors);
Chunk DecodeRows(std::span<const TypePtr> types, std::span<const char*> cursors);
// The end of the value that starts at `cursor`.
const char* SkipEncoded(const arrow::DataType& type, const char* cursor);

// A value starts with one of the last two. A list is its elements and then kEndOfList.
inline constexpr char kEndOfList = 0;
inline constexpr char kEncodedNull = 1;
inline constexpr char kEncodedValue = 2;

// The same bytes as for a bigint or timestamp column.
inline constexpr size_t kEncodedLongBytes = 9;
void AppendEncodedLong(int64_t value, std::string& out);
int64_t DecodeLong(const char* cursor);

}  // namespace tailrace
