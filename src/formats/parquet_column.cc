#include "formats/parquet_column.h"

#include <arrow/array/data.h>
#include <arrow/array/util.h>
#include <arrow/buffer_builder.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/statistics.h>

#include "base/error.h"

namespace tailrace {

TypePtr ParquetColumn::DirectType(const parquet::ColumnDescriptor& column, const TypePtr& type) {
  if (column.max_repetition_level() > 0 || column.max_definition_level() > 1) return nullptr;
  const parquet::Type::type physical = column.physical_type();
  switch (type->id()) {
    case arrow::Type::INT32:
    case arrow::Type::DATE32:
      return physical == parquet::Type::INT32 ? type : nullptr;
    case arrow::Type::INT64:
    case arrow::Type::TIMESTAMP:
      return physical == parquet::Type::INT64 ? type : nullptr;
    case arrow::Type::FLOAT:
    case arrow::Type::DOUBLE:
    case arrow::Type::BINARY:
      return type;
    default:
      return column.logical_type()->is_string() ? arrow::utf8() : nullptr;
  }
}

ParquetColumn::ParquetColumn(parquet::RowGroupReader& group, int column, TypePtr type,
                             int64_t first_row)
    : type_(std::move(type)) {
  const parquet::ColumnDescriptor* descriptor = group.metadata()->schema()->Column(column);
  const auto statistics = group.metadata()->ColumnChunk(column)->statistics();
  has_nulls_ = descriptor->max_definition_level() > 0 &&
               !(statistics && statistics->HasNullCount() && statistics->null_count() == 0);

  // Pages before the first row are not even decompressed.
  std::unique_ptr<parquet::PageReader> pages = group.GetColumnPageReader(column);
  const auto left = std::make_shared<int64_t>(first_row);
  if (first_row > 0) {
    pages->set_data_page_filter(
        [left, skipping = true](const parquet::DataPageStats& page) mutable {
          skipping = skipping && page.num_values <= *left;
          if (skipping) *left -= page.num_values;
          return skipping;
        });
  }
  reader_ = parquet::ColumnReader::Make(descriptor, std::move(pages));
  reader_->HasNext();
  rows_to_skip_ = *left;
}

// Calls `consume(first, count)` for each run of values, with nulls left out, before the page that
// holds them is dropped.
template <typename Physical, typename Consume>
void ParquetColumn::ReadValues(int64_t rows, typename Physical::c_type* values, Consume consume) {
  auto& reader = static_cast<parquet::TypedColumnReader<Physical>&>(*reader_);
  if (rows_to_skip_ > 0) reader.Skip(std::exchange(rows_to_skip_, 0));
  if (has_nulls_) levels_.resize(rows);
  for (int64_t row = 0; row < rows;) {
    int64_t count = 0;
    const int64_t read =
        reader.ReadBatch(rows - row, has_nulls_ ? &levels_[row] : nullptr, nullptr, values, &count);
    if (read == 0) Fail(ErrorKind::kExecution, "IO_ERROR", "A column ends before its row group.");
    consume(values, count);
    values += count;
    row += read;
  }
}

template <typename Physical>
arrow::BufferVector ParquetColumn::ReadNumbers(int64_t rows) {
  using Value = Physical::c_type;
  std::shared_ptr<arrow::Buffer> buffer = Unwrap(arrow::AllocateBuffer(rows * sizeof(Value)));
  auto* values = buffer->mutable_data_as<Value>();
  int64_t count = 0;
  ReadValues<Physical>(rows, values, [&](const Value*, int64_t run) { count += run; });
  for (int64_t row = rows - 1; row >= count; --row) {
    values[row] = levels_[row] == 1 ? values[--count] : Value();
  }
  return {nullptr, std::move(buffer)};
}

arrow::BufferVector ParquetColumn::ReadStrings(int64_t rows) {
  const std::shared_ptr<arrow::Buffer> views =
      Unwrap(arrow::AllocateBuffer(rows * sizeof(parquet::ByteArray)));
  std::shared_ptr<arrow::Buffer> buffer = Unwrap(arrow::AllocateBuffer((rows + 1) * 4));
  auto* offsets = buffer->mutable_data_as<int32_t>();
  offsets[0] = 0;
  arrow::BufferBuilder bytes;
  Check(bytes.Reserve(last_string_bytes_ + (last_string_bytes_ / 8) + 1));
  int64_t count = 0;
  ReadValues<parquet::ByteArrayType>(
      rows, views->mutable_data_as<parquet::ByteArray>(),
      [&](const parquet::ByteArray* first, int64_t run) {
        int64_t size = 0;
        for (int64_t i = 0; i < run; ++i) size += first[i].len;
        if (bytes.length() + size > std::numeric_limits<int32_t>::max()) {
          Fail(ErrorKind::kExecution, "RECORD_TOO_LARGE",
               "{} values of one column are over the limit of 2 GiB.", rows);
        }
        Check(bytes.Reserve(size));
        for (int64_t i = 0; i < run; ++i) {
          if (first[i].len > 0) bytes.UnsafeAppend(first[i].ptr, first[i].len);
          offsets[++count] = static_cast<int32_t>(bytes.length());
        }
      });
  for (int64_t row = rows; row > count; --row) {
    offsets[row] = offsets[count];
    if (levels_[row - 1] == 1) --count;
  }
  last_string_bytes_ = bytes.length();
  return {nullptr, std::move(buffer), Unwrap(bytes.Finish(false))};
}

ArrayPtr ParquetColumn::Read(int64_t rows) {
  arrow::BufferVector buffers;
  switch (reader_->type()) {
    case parquet::Type::INT32:
      buffers = ReadNumbers<parquet::Int32Type>(rows);
      break;
    case parquet::Type::INT64:
      buffers = ReadNumbers<parquet::Int64Type>(rows);
      break;
    case parquet::Type::FLOAT:
      buffers = ReadNumbers<parquet::FloatType>(rows);
      break;
    case parquet::Type::DOUBLE:
      buffers = ReadNumbers<parquet::DoubleType>(rows);
      break;
    default:
      TAILRACE_CHECK(reader_->type() == parquet::Type::BYTE_ARRAY);
      buffers = ReadStrings(rows);
  }
  int64_t nulls = 0;
  if (has_nulls_) {
    arrow::TypedBufferBuilder<bool> valid;
    Check(valid.Reserve(rows));
    valid.UnsafeAppend<true>(rows, [level = levels_.data()]() mutable { return *level++ == 1; });
    nulls = valid.false_count();
    if (nulls > 0) buffers[0] = Unwrap(valid.Finish());
  }
  return arrow::MakeArray(arrow::ArrayData::Make(type_, rows, std::move(buffers), nulls));
}

}  // namespace tailrace
