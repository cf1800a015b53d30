// Works out from a CSV file's first records how it was saved: its separator, where its header is,
// and which cell holds which column.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/csv_options.h"

namespace tailrace {

struct CsvLayout {
  std::string separator;
  int skipped_records = 0;  // The header, and any title above it.
  int width = 0;            // Cells in a record.
  std::vector<int> cells;   // For each column its cell, or -1 if the file lacks it.
  std::string misfit;       // Why the file does not fit the schema, if so. Cells then go in order.
};

// `head` is the first block from TextInput.
CsvLayout MatchCsvLayout(std::string_view head, const std::vector<std::string>& columns,
                         bool by_name, const CsvOptions& options);

// The columns' names, for a file that is read without a schema.
std::vector<std::string> CsvColumnNames(std::string_view head, const CsvOptions& options);

}  // namespace tailrace
