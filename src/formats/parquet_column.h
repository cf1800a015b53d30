#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <parquet/type_fwd.h>

#include "types/chunk.h"

namespace parquet {
class ColumnReader;
class RowGroupReader;
}  // namespace parquet

namespace tailrace {

// Decodes a flat column of numbers, times or strings straight into arrays. Unlike Arrow's reader it
// can start in the middle of a row group, so that several workers can share one.
class ParquetColumn {
 public:
  // The type of the arrays that it gives for a column of this Arrow type, or null if it cannot.
  static TypePtr DirectType(const parquet::ColumnDescriptor& column, const TypePtr& type);

  ParquetColumn(parquet::RowGroupReader& group, int column, TypePtr type, int64_t first_row);

  ArrayPtr Read(int64_t rows);

 private:
  template <typename Physical, typename Consume>
  void ReadValues(int64_t rows, typename Physical::c_type* values, Consume consume);
  template <typename Physical>
  arrow::BufferVector ReadNumbers(int64_t rows);
  arrow::BufferVector ReadStrings(int64_t rows);

  TypePtr type_;
  std::shared_ptr<parquet::ColumnReader> reader_;
  bool has_nulls_;
  int64_t rows_to_skip_ = 0;
  int64_t last_string_bytes_ = 0;
  std::vector<int16_t> levels_;  // 1 for a value, 0 for a null.
};

}  // namespace tailrace
