#pragma once

#include <string>
#include <string_view>

#include "formats/csv_options.h"
#include "types/chunk.h"

namespace tailrace {

// Writes rows as CSV, for files and for to_csv. Thread-safe.
class CsvLines {
 public:
  CsvLines(const Options& options, const Settings& settings);

  std::string Header(const Fields& fields) const;
  void AppendRow(std::span<const ArrayPtr> columns, int64_t row, std::string& out) const;
  // Appends the lines of a file.
  void operator()(const Chunk& chunk, std::string_view line_end, std::string& out) const;

 private:
  std::string_view Text(const arrow::Array& array, int64_t row, std::string& text) const;
  void AppendCell(std::string_view cell, std::string& out) const;

  CsvOptions options_;
  bool quote_all_;
};

}  // namespace tailrace
