#include "types/column_builder.h"

#include <algorithm>

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/util/bit_util.h>

#include "base/error.h"

namespace tailrace {

void ByteBuffer::Grow(size_t bytes) {
  constexpr size_t kMostBytes = INT32_MAX;
  if (bytes > kMostBytes) ColumnBuilder::FailTooLarge();
  capacity_ = std::max(bytes + 16, std::min(kMostBytes, std::max(capacity_ * 2, expected_size_)));
  if (buffer_) {
    Check(buffer_->Resize(static_cast<int64_t>(capacity_ + kPadding), false));
  } else {
    buffer_ = Unwrap(arrow::AllocateResizableBuffer(static_cast<int64_t>(capacity_ + kPadding)));
  }
  data_ = reinterpret_cast<char*>(buffer_->mutable_data());
}

std::shared_ptr<arrow::Buffer> ByteBuffer::Finish() {
  if (!buffer_) {
    expected_size_ = 0;
    Grow(0);
  }
  // Whoever keeps the column should not also keep an allocation made for a much larger one.
  if (capacity_ > 4 * (size_ + kPadding)) {
    Check(buffer_->Resize(static_cast<int64_t>(size_ + kPadding), true));
  }
  std::memset(buffer_->mutable_data() + size_, 0, kPadding);
  Check(buffer_->Resize(static_cast<int64_t>(size_), false));
  expected_size_ = size_ + (size_ / 8) + 16;
  data_ = nullptr;
  size_ = capacity_ = 0;
  return std::move(buffer_);
}

std::shared_ptr<arrow::Buffer> PackBits(const void* bytes, int64_t count) {
  std::shared_ptr<arrow::Buffer> bits = Unwrap(arrow::AllocateBuffer((count + 7) / 8));
  const auto* in = static_cast<const uint8_t*>(bytes);
  uint8_t* out = bits->mutable_data();
  // The multiplication gathers the low bit of eight bytes into the top byte.
  const auto pack = [](const uint8_t* from, size_t size) {
    uint64_t word = 0;
    std::memcpy(&word, from, size);
    return static_cast<uint8_t>((word * 0x0102040810204080ULL) >> 56);
  };
  for (int64_t i = 0; i < count / 8; ++i) out[i] = pack(in + (i * 8), 8);
  if (count % 8 != 0) out[count / 8] = pack(in + (count / 8 * 8), count % 8);
  return bits;
}

ColumnBuilder::ColumnBuilder(TypePtr type) : type_(std::move(type)) {
  switch (type_->id()) {
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      layout_ = Layout::kString;
      break;
    case arrow::Type::LIST:
    case arrow::Type::MAP:
      layout_ = Layout::kList;
      break;
    case arrow::Type::STRUCT:
      layout_ = Layout::kStruct;
      break;
    default:
      width_ = std::max(type_->byte_width(), 1);
  }
  const TypePtr& parent = type_->id() == arrow::Type::MAP ? type_->field(0)->type() : type_;
  for (const FieldPtr& field : parent->fields()) children_.emplace_back(field->type());
  if (layout_ == Layout::kString || layout_ == Layout::kList) offsets_.Push(int32_t{0});
}

int32_t ColumnBuilder::OffsetAt(int64_t row) const {
  return reinterpret_cast<const int32_t*>(offsets_.data())[row];
}

void ColumnBuilder::AppendNull() {
  null_rows_.push_back(static_cast<int32_t>(rows_));
  if (layout_ == Layout::kFixed) {
    std::memset(values_.Extend(width_), 0, width_);
  } else if (layout_ == Layout::kStruct) {
    for (ColumnBuilder& child : children_) child.AppendNull();
  } else {
    offsets_.Push(OffsetAt(rows_));
  }
  ++rows_;
}

void ColumnBuilder::AppendFrom(const arrow::Array& array, int64_t row) {
  if (array.IsNull(row)) return AppendNull();
  const arrow::ArrayData& data = *array.data();
  if (layout_ == Layout::kString) return AppendString(StringAt(array, row));
  if (layout_ == Layout::kFixed) {
    const uint8_t* values = data.buffers[1]->data();
    if (type_->id() == arrow::Type::BOOL) {
      return Append(arrow::bit_util::GetBit(values, data.offset + row));
    }
    std::memcpy(values_.Extend(width_), values + ((data.offset + row) * width_), width_);
    ++rows_;
  } else if (layout_ == Layout::kStruct) {
    const auto& fields = static_cast<const arrow::StructArray&>(array);
    for (int i = 0; i < fields.num_fields(); ++i) children_[i].AppendFrom(*fields.field(i), row);
    EndStruct();
  } else {
    const auto& list = static_cast<const arrow::ListArray&>(array);
    for (int32_t i = list.value_offset(row); i < list.value_offset(row + 1); ++i) {
      if (type_->id() == arrow::Type::LIST) {
        children_[0].AppendFrom(*list.values(), i);
      } else {
        const auto& entries = static_cast<const arrow::StructArray&>(*list.values());
        children_[0].AppendFrom(*entries.field(0), i);
        children_[1].AppendFrom(*entries.field(1), i);
      }
    }
    EndList();
  }
}

void ColumnBuilder::Truncate(int64_t rows) {
  rows_ = rows;
  while (!null_rows_.empty() && null_rows_.back() >= rows) null_rows_.pop_back();
  if (layout_ == Layout::kFixed) return values_.Truncate(rows * width_);
  const int64_t contents = layout_ == Layout::kStruct ? rows : OffsetAt(rows);
  if (layout_ != Layout::kStruct) offsets_.Truncate((rows + 1) * sizeof(int32_t));
  if (layout_ == Layout::kString) values_.Truncate(contents);
  for (ColumnBuilder& child : children_) child.Truncate(contents);
}

ArrayPtr ColumnBuilder::Finish() {
  auto data = arrow::ArrayData::Make(type_, rows_, {nullptr}, std::ssize(null_rows_));
  if (!null_rows_.empty() && type_->id() != arrow::Type::NA) {
    data->buffers[0] = Unwrap(arrow::AllocateBitmap(rows_));
    uint8_t* valid = data->buffers[0]->mutable_data();
    std::memset(valid, 0xff, data->buffers[0]->size());
    for (const int32_t row : null_rows_) arrow::bit_util::ClearBit(valid, row);
  }
  if (layout_ == Layout::kString || layout_ == Layout::kList) {
    data->buffers.push_back(offsets_.Finish());
    offsets_.Push(int32_t{0});
  }
  if (type_->id() == arrow::Type::BOOL) {
    data->buffers.push_back(PackBits(values_.data(), rows_));
  } else if (type_->id() != arrow::Type::NA && layout_ <= Layout::kString) {
    data->buffers.push_back(values_.Finish());
  }
  for (ColumnBuilder& child : children_) data->child_data.push_back(child.Finish()->data());
  if (type_->id() == arrow::Type::MAP) {
    data->child_data = {arrow::ArrayData::Make(type_->field(0)->type(), data->child_data[0]->length,
                                               {nullptr}, data->child_data, 0)};
  }
  values_.Truncate(0);
  null_rows_.clear();
  rows_ = 0;
  return arrow::MakeArray(data);
}

void ColumnBuilder::FailTooLarge() {
  Fail(ErrorKind::kExecution, "EXCEED_LIMIT_LENGTH",
       "The values of one column exceed 2 GB within one chunk of rows.");
}

}  // namespace tailrace
