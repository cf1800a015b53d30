#include "types/row_codec.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include <arrow/array/array_nested.h>
#include <arrow/array/data.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/type.h>
#include <arrow/util/bit_util.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/short_bytes.h"

namespace tailrace {
namespace {

using arrow::ArrayData;
using arrow::Type;

// Maps a number to unsigned bits whose order is the number's, and back.
template <typename T, typename Unsigned>
struct Ordered {
  using Value = T;
  using Bits = Unsigned;
  static constexpr Bits kSign = Bits{1} << (8 * sizeof(Bits) - 1);

  static void Write(T value, bool as_key, char* out) {
    Bits bits;
    if constexpr (std::is_floating_point_v<T>) {
      if (std::isnan(value)) value = std::numeric_limits<T>::quiet_NaN();
      if (as_key && value == 0) value = 0;
      bits = std::bit_cast<Bits>(value);
      bits = (bits & kSign) != 0 ? ~bits : bits ^ kSign;
    } else {
      bits = static_cast<Bits>(value) ^ kSign;
    }
    bits = std::byteswap(bits);
    std::memcpy(out, &bits, sizeof(bits));
  }

  static T Read(const char* in) {
    const Bits bits = std::byteswap(LoadUnaligned<Bits>(in));
    if constexpr (std::is_floating_point_v<T>) {
      return std::bit_cast<T>((bits & kSign) != 0 ? bits ^ kSign : ~bits);
    } else {
      return static_cast<T>(bits ^ kSign);
    }
  }
};

// Calls `visit` with the codec of a fixed-width type other than boolean.
template <typename Visit>
void WithCodec(const arrow::DataType& type, Visit visit) {
  if (type.id() == Type::FLOAT) return visit(Ordered<float, uint32_t>());
  if (type.id() == Type::DOUBLE) return visit(Ordered<double, uint64_t>());
  switch (type.byte_width()) {
    case 1:
      return visit(Ordered<int8_t, uint8_t>());
    case 2:
      return visit(Ordered<int16_t, uint16_t>());
    case 4:
      return visit(Ordered<int32_t, uint32_t>());
    case 8:
      return visit(Ordered<int64_t, uint64_t>());
    default:
      return visit(Ordered<__int128, unsigned __int128>());
  }
}

bool IsText(Type::type id) { return id == Type::STRING || id == Type::BINARY; }
bool IsList(Type::type id) { return id == Type::LIST || id == Type::MAP; }
bool IsNumber(const arrow::DataType& type) { return type.byte_width() > 0; }

// Text ends with a zero byte, so the bytes 0 and 1 are written as 1 1 and 1 2.
constexpr char kEscape = 1;

bool NeedsEscapes(std::string_view text) { return text.contains('\0') || text.contains(kEscape); }

std::string_view TextBetween(const ArrayData& data, int64_t first, int64_t last) {
  const auto* offsets = data.GetValues<int32_t>(1);
  if (offsets[last] == offsets[first]) return "";
  return {data.buffers[2]->data_as<char>() + offsets[first],
          static_cast<size_t>(offsets[last] - offsets[first])};
}

void AppendValue(const ArrayData& data, int64_t row, bool as_key, std::string& out) {
  const Type::type id = data.type->id();
  if (id == Type::NA || data.IsNull(row)) return out.push_back(kEncodedNull);
  out.push_back(kEncodedValue);
  if (id == Type::BOOL) {
    out.push_back(arrow::bit_util::GetBit(data.buffers[1]->data(), data.offset + row) ? 1 : 0);
  } else if (IsText(id)) {
    for (const char byte : TextBetween(data, row, row + 1)) {
      if (byte == 0 || byte == kEscape) {
        out.push_back(kEscape);
        out.push_back(static_cast<char>(byte + 1));
      } else {
        out.push_back(byte);
      }
    }
    out.push_back(0);
  } else if (IsList(id)) {
    const auto* offsets = data.GetValues<int32_t>(1);
    for (int32_t i = offsets[row]; i < offsets[row + 1]; ++i) {
      AppendValue(*data.child_data[0], i, as_key, out);
    }
    out.push_back(kEndOfList);
  } else if (id == Type::STRUCT) {
    for (const auto& child : data.child_data) AppendValue(*child, data.offset + row, as_key, out);
  } else {
    WithCodec(*data.type, [&]<typename Codec>(Codec) {
      using Value = Codec::Value;
      const char* value = data.buffers[1]->data_as<char>() + (data.offset + row) * sizeof(Value);
      out.resize(out.size() + sizeof(Value));
      Codec::Write(LoadUnaligned<Value>(value), as_key, out.data() + out.size() - sizeof(Value));
    });
  }
}

// Writes one column into rows whose sizes are known. Numbers, ordinary text and structs of
// them go straight there; anything else is encoded value by value first.
class ColumnEncoder {
 public:
  ColumnEncoder(const arrow::Array& array, int64_t rows, bool as_keys)
      : array_(array), data_(*array.data()), rows_(rows), as_keys_(as_keys) {
    text_ = IsText(array.type_id()) && !NeedsEscapes(TextBetween(data_, 0, rows));
    if (text_ || is_boolean_ || IsNumber(*data_.type)) return;
    is_struct_ = array.type_id() == Type::STRUCT && validity_ == nullptr;
    if (is_struct_) {
      for (const ArrayPtr& field : static_cast<const arrow::StructArray&>(array).fields())
        fields_.emplace_back(*field, rows, as_keys);
      return;
    }
    for (int64_t row = 0; row < rows; ++row) {
      AppendValue(data_, row, as_keys, encoded_.tail());
      encoded_.EndRow();
    }
  }

  void AddSizes(size_t* sizes) const {
    if (is_struct_) {
      for (int64_t row = 0; row < rows_; ++row) ++sizes[row];
      for (const ColumnEncoder& field : fields_) field.AddSizes(sizes);
    } else if (encoded_.size() > 0) {
      for (int64_t row = 0; row < rows_; ++row) sizes[row] += encoded_[row].size();
    } else if (text_) {
      const auto* offsets = data_.GetValues<int32_t>(1);
      for (int64_t row = 0; row < rows_; ++row) {
        sizes[row] += IsNull(row) ? 1 : offsets[row + 1] - offsets[row] + 2;
      }
    } else {
      const size_t size = (is_boolean_ ? 1 : data_.type->byte_width()) + 1;
      for (int64_t row = 0; row < rows_; ++row) sizes[row] += IsNull(row) ? 1 : size;
    }
  }

  void Write(char* base, size_t* positions) const {
    if (is_struct_) {
      WriteEach(base, positions, [](int64_t, char*) { return 0; });
      for (const ColumnEncoder& field : fields_) field.Write(base, positions);
    } else if (encoded_.size() > 0) {
      for (int64_t row = 0; row < rows_; ++row) {
        positions[row] += encoded_[row].copy(base + positions[row], std::string::npos);
      }
    } else if (text_) {
      const auto* offsets = data_.GetValues<int32_t>(1);
      const char* text = TextBetween(data_, 0, rows_).data();
      WriteEach(base, positions, [=](int64_t row, char* out) {
        const size_t size = offsets[row + 1] - offsets[row];
        *CopyBytes({text + (offsets[row] - offsets[0]), size}, out) = 0;
        return size + 1;
      });
    } else if (is_boolean_) {
      WriteEach(base, positions,
                [bits = data_.buffers[1]->data(), first = data_.offset](int64_t row, char* out) {
                  *out = arrow::bit_util::GetBit(bits, first + row) ? 1 : 0;
                  return 1;
                });
    } else {
      WithCodec(*data_.type, [&]<typename Codec>(Codec) {
        using Value = Codec::Value;
        const char* values = data_.buffers[1]->data_as<char>() + data_.offset * sizeof(Value);
        WriteEach(base, positions, [values, as_keys = as_keys_](int64_t row, char* out) {
          Codec::Write(LoadUnaligned<Value>(values + row * sizeof(Value)), as_keys, out);
          return sizeof(Value);
        });
      });
    }
  }

 private:
  bool IsNull(int64_t row) const {
    return validity_ != nullptr && !arrow::bit_util::GetBit(validity_, data_.offset + row);
  }

  template <typename WriteValue>
  void WriteEach(char* base, size_t* positions, WriteValue write) const {
    for (int64_t row = 0, rows = rows_; row < rows; ++row) {
      char* out = base + positions[row];
      const bool is_null = IsNull(row);
      *out = is_null ? kEncodedNull : kEncodedValue;
      positions[row] += is_null ? 1 : 1 + write(row, out + 1);
    }
  }

  const arrow::Array& array_;
  const ArrayData& data_;
  const uint8_t* validity_ = array_.null_count() > 0 ? array_.null_bitmap_data() : nullptr;
  int64_t rows_;
  bool as_keys_;
  bool text_;
  bool is_boolean_ = array_.type_id() == Type::BOOL;
  bool is_struct_ = false;
  std::vector<ColumnEncoder> fields_;
  ByteRows encoded_;
};

std::shared_ptr<arrow::Buffer> Allocate(size_t bytes) {
  return Unwrap(arrow::AllocateBuffer(static_cast<int64_t>(bytes)));
}

int32_t CheckedOffset(size_t offset) {
  if (offset > std::numeric_limits<int32_t>::max()) {
    Fail(ErrorKind::kRuntime, "COLUMN_TOO_LARGE", "One chunk of a column is over 2 GiB.");
  }
  return static_cast<int32_t>(offset);
}

// In the next three, `cursors` point just past each value's first byte, and are null for nulls.
void DecodeText(std::span<const char*> cursors, ArrayData& out) {
  out.buffers.push_back(Allocate((cursors.size() + 1) * sizeof(int32_t)));
  auto* offsets = out.GetMutableValues<int32_t>(1);
  std::string text;
  offsets[0] = 0;
  for (size_t row = 0; row < cursors.size(); ++row) {
    if (const char*& cursor = cursors[row]; cursor != nullptr) {
      while (true) {
        const char* stop = strchrnul(cursor, kEscape);
        text.append(cursor, stop);
        cursor = stop + 1;
        if (*stop == 0) break;
        text.push_back(static_cast<char>(*cursor++ - 1));
      }
    }
    offsets[row + 1] = CheckedOffset(text.size());
  }
  out.buffers.push_back(arrow::Buffer::FromString(std::move(text)));
}

void DecodeList(std::span<const char*> cursors, ArrayData& out) {
  out.buffers.push_back(Allocate((cursors.size() + 1) * sizeof(int32_t)));
  auto* offsets = out.GetMutableValues<int32_t>(1);
  const TypePtr& element_type = out.type->field(0)->type();
  std::vector<const char*> elements;
  offsets[0] = 0;
  for (size_t row = 0; row < cursors.size(); ++row) {
    if (const char*& cursor = cursors[row]; cursor != nullptr) {
      for (; *cursor != kEndOfList; cursor = SkipEncoded(*element_type, cursor)) {
        elements.push_back(cursor);
      }
      ++cursor;
    }
    offsets[row + 1] = CheckedOffset(elements.size());
  }
  out.child_data.push_back(DecodeColumn(element_type, elements)->data());
}

void DecodeFixed(std::span<const char*> cursors, ArrayData& out) {
  if (out.type->id() == Type::BOOL) {
    out.buffers.push_back(Unwrap(arrow::AllocateEmptyBitmap(out.length)));
    for (int64_t row = 0; row < out.length; ++row) {
      if (cursors[row] != nullptr && *cursors[row]++ != 0) {
        arrow::bit_util::SetBit(out.buffers[1]->mutable_data(), row);
      }
    }
    return;
  }
  WithCodec(*out.type, [&]<typename Codec>(Codec) {
    using Value = Codec::Value;
    out.buffers.push_back(Allocate(cursors.size() * sizeof(Value)));
    auto* values = out.GetMutableValues<Value>(1);
    for (const char*& cursor : cursors) {
      *values++ = cursor == nullptr ? 0 : Codec::Read(cursor);
      if (cursor != nullptr) cursor += sizeof(Value);
    }
  });
}

}  // namespace

ByteRows EncodeRows(std::span<const ArrayPtr> columns, int64_t rows, bool as_keys) {
  ByteRows result;
  if (rows == 0) return result;
  std::vector<ColumnEncoder> encoders;
  encoders.reserve(columns.size());
  // Each entry is first its row's size, then its start, and once written its end.
  result.ends_.resize(rows + 1);
  size_t* positions = result.ends_.data() + 1;
  for (const ArrayPtr& column : columns) {
    encoders.emplace_back(*column, rows, as_keys).AddSizes(positions);
  }
  size_t total = 0;
  for (int64_t row = 0; row < rows; ++row) total += std::exchange(positions[row], total);
  result.data_.resize_and_overwrite(total, [&](char* base, size_t) {
    for (const ColumnEncoder& encoder : encoders) encoder.Write(base, positions);
    return total;
  });
  return result;
}

ArrayPtr DecodeColumn(const TypePtr& type, std::span<const char*> cursors) {
  const auto rows = static_cast<int64_t>(cursors.size());
  const auto data = std::make_shared<ArrayData>(type, rows);
  data->buffers = {Unwrap(arrow::AllocateBitmap(rows))};
  uint8_t* validity = data->buffers[0]->mutable_data();
  std::memset(validity, 0xff, data->buffers[0]->size());
  std::vector<std::pair<int64_t, const char*>> after_nulls;
  for (int64_t row = 0; row < rows; ++row) {
    const char*& cursor = cursors[row];
    if (cursor != nullptr && *cursor++ == kEncodedValue) continue;
    arrow::bit_util::ClearBit(validity, row);
    after_nulls.emplace_back(row, std::exchange(cursor, nullptr));
  }
  data->null_count = static_cast<int64_t>(after_nulls.size());
  if (after_nulls.empty() || type->id() == Type::NA) data->buffers[0] = nullptr;

  if (IsText(type->id())) {
    DecodeText(cursors, *data);
  } else if (IsList(type->id())) {
    DecodeList(cursors, *data);
  } else if (type->id() == Type::STRUCT) {
    for (const FieldPtr& field : type->fields()) {
      data->child_data.push_back(DecodeColumn(field->type(), cursors)->data());
    }
  } else if (type->id() != Type::NA) {
    DecodeFixed(cursors, *data);
  }
  for (const auto& [row, cursor] : after_nulls) cursors[row] = cursor;
  return arrow::MakeArray(data);
}

Chunk DecodeRows(std::span<const TypePtr> types, std::span<const char*> cursors) {
  Chunk chunk{.rows = static_cast<int64_t>(cursors.size())};
  for (const TypePtr& type : types) chunk.columns.push_back(DecodeColumn(type, cursors));
  return chunk;
}

const char* SkipEncoded(const arrow::DataType& type, const char* cursor) {
  if (*cursor++ == kEncodedNull) return cursor;
  if (IsText(type.id())) return cursor + std::strlen(cursor) + 1;
  if (IsList(type.id())) {
    while (*cursor != kEndOfList) cursor = SkipEncoded(*type.field(0)->type(), cursor);
    return cursor + 1;
  }
  if (type.id() == Type::STRUCT) {
    for (const FieldPtr& field : type.fields()) cursor = SkipEncoded(*field->type(), cursor);
    return cursor;
  }
  return cursor + (type.id() == Type::BOOL ? 1 : type.byte_width());
}

void AppendEncodedLong(int64_t value, std::string& out) {
  char bytes[kEncodedLongBytes] = {kEncodedValue};
  Ordered<int64_t, uint64_t>::Write(value, true, bytes + 1);
  out.append(bytes, sizeof(bytes));
}

int64_t DecodeLong(const char* cursor) { return Ordered<int64_t, uint64_t>::Read(cursor + 1); }

}  // namespace tailrace
