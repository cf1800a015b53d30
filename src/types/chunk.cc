#include "types/chunk.h"

#include <bit>

#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/compute/cast.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>

#include "base/error.h"
#include "types/column_builder.h"

namespace tailrace {
namespace {

using DataPtr = std::shared_ptr<arrow::ArrayData>;
using BufferPtr = std::shared_ptr<arrow::Buffer>;
using Rows = std::span<const int32_t>;

template <size_t kWidth>
BufferPtr TakeFixed(const arrow::ArrayData& data, Rows rows) {
  BufferPtr taken = Unwrap(arrow::AllocateBuffer(std::ssize(rows) * kWidth));
  const uint8_t* in = data.buffers[1]->data() + (data.offset * kWidth);
  uint8_t* out = taken->mutable_data();
  for (const int32_t row : rows) {
    std::memcpy(out, in + (std::max(row, 0) * kWidth), kWidth);
    out += kWidth;
  }
  return taken;
}

// A missing bitmap reads as all ones.
BufferPtr TakeBits(const BufferPtr& bits, int64_t offset, Rows rows) {
  std::vector<uint8_t> bytes(rows.size());
  const uint8_t* in = bits ? bits->data() : nullptr;
  for (size_t i = 0; i < rows.size(); ++i) {
    bytes[i] = rows[i] >= 0 && (in == nullptr || arrow::bit_util::GetBit(in, offset + rows[i]));
  }
  return PackBits(bytes.data(), std::ssize(bytes));
}

BufferPtr TakeOffsets(const int32_t* offsets, Rows rows) {
  BufferPtr taken = Unwrap(arrow::AllocateBuffer((std::ssize(rows) + 1) * 4));
  auto* out = taken->mutable_data_as<int32_t>();
  int64_t end = 0;
  *out++ = 0;
  for (const int32_t row : rows) {
    if (row >= 0) end += offsets[row + 1] - offsets[row];
    *out++ = static_cast<int32_t>(end);
  }
  if (end > INT32_MAX) ColumnBuilder::FailTooLarge();
  return taken;
}

BufferPtr TakeBytes(const arrow::ArrayData& data, Rows rows, size_t total) {
  const auto* offsets = data.GetValues<int32_t>(1);
  ByteBuffer bytes;
  char* out = bytes.Extend(total);
  if (total == 0) return bytes.Finish();
  const uint8_t* in = data.buffers[2]->data();
  // A copy of fixed size needs no call. What it copies too much is overwritten or is padding.
  constexpr int64_t kShort = 16;
  const int64_t last_short_start = data.buffers[2]->size() - kShort;
  for (const int32_t row : rows) {
    if (row < 0) continue;
    const int32_t size = offsets[row + 1] - offsets[row];
    if (size <= kShort && offsets[row] <= last_short_start) {
      std::memcpy(out, in + offsets[row], kShort);
    } else {
      std::memcpy(out, in + offsets[row], size);
    }
    out += size;
  }
  return bytes.Finish();
}

DataPtr TakeData(const DataPtr& from, Rows rows) {
  const arrow::ArrayData& data = *from;
  const arrow::Type::type id = data.type->id();
  if (data.length == 0 || id == arrow::Type::NA) {
    return NullArray(data.type, std::ssize(rows))->data();
  }
  DataPtr out = arrow::ArrayData::Make(data.type, std::ssize(rows), {nullptr}, 0);
  int32_t signs = 0;
  for (const int32_t row : rows) signs |= row;
  if (signs < 0 || data.MayHaveNulls()) {
    out->buffers[0] = TakeBits(data.buffers[0], data.offset, rows);
    out->null_count = arrow::kUnknownNullCount;
  }
  if (id == arrow::Type::BOOL) {
    out->buffers.push_back(TakeBits(data.buffers[1], data.offset, rows));
  } else if (id == arrow::Type::STRUCT) {
    for (const DataPtr& child : data.child_data) {
      out->child_data.push_back(
          TakeData(data.offset == 0 ? child : child->Slice(data.offset, data.length), rows));
    }
  } else if (id == arrow::Type::STRING || id == arrow::Type::BINARY) {
    out->buffers.push_back(TakeOffsets(data.GetValues<int32_t>(1), rows));
    out->buffers.push_back(TakeBytes(data, rows, out->GetValues<int32_t>(1)[rows.size()]));
  } else if (id == arrow::Type::LIST || id == arrow::Type::MAP) {
    const auto* offsets = data.GetValues<int32_t>(1);
    out->buffers.push_back(TakeOffsets(offsets, rows));
    const int64_t count = out->GetValues<int32_t>(1)[rows.size()];
    if (count * std::max(data.child_data[0]->type->byte_width(), 4) > INT32_MAX)
      ColumnBuilder::FailTooLarge();
    std::vector<int32_t> elements;
    elements.reserve(count);
    for (const int32_t row : rows) {
      if (row < 0) continue;
      for (int32_t i = offsets[row]; i < offsets[row + 1]; ++i) elements.push_back(i);
    }
    out->child_data = {TakeData(data.child_data[0], elements)};
  } else {
    constexpr std::array kByWidth = {TakeFixed<1>, TakeFixed<2>, TakeFixed<4>, TakeFixed<8>,
                                     TakeFixed<16>};
    const auto width = static_cast<unsigned>(data.type->byte_width());
    out->buffers.push_back(kByWidth.at(std::countr_zero(width))(data, rows));
  }
  return out;
}

template <typename T>
ArrayPtr FixedConstant(T value, const TypePtr& type) {
  ColumnBuilder builder(type);
  builder.Append(value);
  return builder.Finish();
}

DataPtr CastData(const DataPtr& data, const TypePtr& type) {
  arrow::compute::CastOptions options;
  // Spark drops nanoseconds too, and lets strings hold any bytes.
  options.allow_time_truncate = options.allow_invalid_utf8 = true;
  return Unwrap(arrow::compute::Cast(*arrow::MakeArray(data), type, options))->data();
}

DataPtr ConformData(DataPtr data, const TypePtr& type) {
  if (data->type == type) return data;
  if (data->type->id() == arrow::Type::NA) return NullArray(type, data->length)->data();
  if (data->type->id() == arrow::Type::DICTIONARY) {
    data = CastData(data, data->dictionary->type);
  }
  if (type->id() == arrow::Type::LIST && data->type->id() != arrow::Type::LIST) {
    data = CastData(data, arrow::list(data->type->field(0)));
  } else if (!arrow::is_nested(type->id()) && !data->type->Equals(*type)) {
    data = CastData(data, type);
  }
  data = data->Copy();
  data->type = type;
  for (int i = 0; i < type->num_fields(); ++i) {
    data->child_data.at(i) = ConformData(data->child_data.at(i), type->field(i)->type());
  }
  return data;
}

}  // namespace

ArrayPtr Take(const ArrayPtr& array, Rows rows) {
  return arrow::MakeArray(TakeData(array->data(), rows));
}

Chunk Take(const Chunk& chunk, Rows rows) {
  Chunk taken{.rows = std::ssize(rows)};
  for (const ArrayPtr& column : chunk.columns) taken.columns.push_back(Take(column, rows));
  return taken;
}

Chunk SelectColumns(const Chunk& chunk, std::span<const int> positions) {
  Chunk selected{.rows = chunk.rows};
  for (const int position : positions) selected.columns.push_back(chunk.columns[position]);
  return selected;
}

std::vector<TypePtr> TypesOf(const Fields& fields) {
  std::vector<TypePtr> types;
  for (const FieldPtr& field : fields) types.push_back(field->type());
  return types;
}

Chunk Slice(const Chunk& chunk, int64_t offset, int64_t rows) {
  rows = std::min(rows, chunk.rows - offset);
  if (rows == chunk.rows) return chunk;
  Chunk slice{.rows = rows};
  for (const ArrayPtr& column : chunk.columns) slice.columns.push_back(column->Slice(offset, rows));
  return slice;
}

Chunk Concatenate(std::span<const Chunk> chunks, std::span<const TypePtr> types) {
  if (chunks.size() == 1) return chunks[0];
  Chunk all;
  for (const Chunk& chunk : chunks) all.rows += chunk.rows;
  for (size_t i = 0; i < types.size(); ++i) {
    arrow::ArrayVector parts;
    for (const Chunk& chunk : chunks) parts.push_back(Conform(chunk.columns[i], types[i]));
    all.columns.push_back(parts.empty() ? NullArray(types[i], 0)
                                        : Unwrap(arrow::Concatenate(parts)));
  }
  return all;
}

std::vector<int32_t> TrueRows(const arrow::Array& condition) {
  const arrow::ArrayData& data = *condition.data();
  if (data.length == 0 || data.type->id() == arrow::Type::NA) return {};
  std::vector<uint64_t> words((data.length + 63) / 64);
  const uint8_t* values = data.buffers[1]->data();
  const uint8_t* valid = data.MayHaveNulls() ? data.buffers[0]->data() : values;
  arrow::internal::BitmapAnd(values, data.offset, valid, data.offset, data.length, 0,
                             reinterpret_cast<uint8_t*>(words.data()));
  if (data.length % 64 != 0) words.back() &= (uint64_t{1} << (data.length % 64)) - 1;
  size_t count = 0;
  for (const uint64_t word : words) count += std::popcount(word);
  std::vector<int32_t> rows(count);
  int32_t* out = rows.data();
  for (size_t i = 0; i < words.size(); ++i) {
    for (uint64_t word = words[i]; word != 0; word &= word - 1) {
      *out++ = static_cast<int32_t>((i * 64) + std::countr_zero(word));
    }
  }
  return rows;
}

ArrayPtr Repeat(const ArrayPtr& constant, int64_t rows) {
  return rows == 1 ? constant : Take(constant, std::vector<int32_t>(rows));
}

ArrayPtr NullArray(const TypePtr& type, int64_t rows) {
  return Unwrap(arrow::MakeArrayOfNull(type, rows));
}

ArrayPtr BoolConstant(bool value) { return FixedConstant(value, arrow::boolean()); }
ArrayPtr DoubleConstant(double value) { return FixedConstant(value, arrow::float64()); }

ArrayPtr StringConstant(std::string_view value) {
  ColumnBuilder builder(arrow::utf8());
  builder.AppendString(value);
  return builder.Finish();
}

ArrayPtr IntegerConstant(int64_t value, const TypePtr& type) {
  ColumnBuilder builder(type);
  builder.AppendInteger(value);
  return builder.Finish();
}

int64_t IntegerAt(const arrow::Array& array, int64_t row) {
  const arrow::ArrayData& data = *array.data();
  switch (array.type_id()) {
    case arrow::Type::INT8:
      return data.GetValues<int8_t>(1)[row];
    case arrow::Type::INT16:
      return data.GetValues<int16_t>(1)[row];
    case arrow::Type::INT32:
    case arrow::Type::DATE32:
    case arrow::Type::INTERVAL_MONTHS:
      return data.GetValues<int32_t>(1)[row];
    default:
      return data.GetValues<int64_t>(1)[row];
  }
}

std::string_view StringAt(const arrow::Array& array, int64_t row) {
  return static_cast<const arrow::BinaryArray&>(array).GetView(row);
}

ArrayPtr StructField(const ArrayPtr& array, int index) {
  const auto& fields = static_cast<const arrow::StructArray&>(*array);
  if (array->null_count() == 0 || fields.field(index)->type_id() == arrow::Type::NA) {
    return fields.field(index);
  }
  return Unwrap(fields.GetFlattenedField(index));
}

Chunk FieldsAsChunk(const ArrayPtr& array) {
  Chunk chunk{.rows = array->length()};
  for (int i = 0; i < array->num_fields(); ++i) chunk.columns.push_back(StructField(array, i));
  return chunk;
}

ArrayPtr Conform(const ArrayPtr& array, const TypePtr& type) {
  return array->type() == type ? array : arrow::MakeArray(ConformData(array->data(), type));
}

}  // namespace tailrace
