#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <arrow/buffer_builder.h>
#include <arrow/type_fwd.h>

#include "formats/csv_options.h"
#include "types/chunk.h"

namespace tailrace {

// Parses CSV cells into one column.
class CsvColumn {
 public:
  CsvColumn(TypePtr type, const CsvOptions& options);

  // Makes room for the rows up to the next Finish.
  void Reserve(int64_t rows);
  // Appends a null, and returns false, if the cell is not of the column's type.
  bool Append(std::string_view cell);
  void AppendString(std::string_view text);
  void AppendNull();
  ArrayPtr Finish();

  // Whether any cell so far gave a value.
  bool has_values() const { return has_values_; }

 private:
  bool AppendParsed(std::string_view text);
  template <typename T>
  bool Store(std::optional<T> value);
  std::optional<int64_t> ParseTime(std::string_view text) const;

  TypePtr type_;
  arrow::Type::type id_;
  const CsvOptions& options_;
  arrow::TypedBufferBuilder<bool> valid_;
  arrow::TypedBufferBuilder<bool> flags_;
  arrow::TypedBufferBuilder<int32_t> offsets_;
  arrow::BufferBuilder bytes_;
  bool has_values_ = false;
  // Neighbouring rows often have the same time.
  std::string last_time_text_;
  std::optional<int64_t> last_time_;
};

// Whether text that did not parse is still plainly a number, such as "1,234.50", "2,5" or "$3".
bool IsNumberSpelledOtherwise(std::string_view text);

}  // namespace tailrace
