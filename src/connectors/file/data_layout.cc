#include <algorithm>

#include <absl/strings/str_split.h>
#include <arrow/type.h>

#include "connectors/file/data_files.h"

namespace tailrace {

DataLayout::DataLayout(Location folder, const Fields& fields,
                       const std::vector<std::string>& partition_by,
                       const std::function<FileEncoding(const Fields&)>& encode)
    : folder(std::move(folder)), types(TypesOf(fields)) {
  for (const std::string& name : partition_by) {
    const int position = FindField(fields, name);
    if (position < 0 || std::ranges::contains(partition_columns, position)) {
      FailAnalysis("PARTITION_COLUMN_NOT_FOUND_IN_SCHEMA",
                   "The partition column `{}` is repeated or is not in {}.", name,
                   SimpleName(*arrow::struct_(fields)));
    }
    const arrow::DataType& type = *fields[position]->type();
    if (type.num_fields() > 0 || type.id() == arrow::Type::BINARY) {
      FailAnalysis("INVALID_PARTITION_COLUMN_DATA_TYPE",
                   "Cannot partition by `{}`, of the type \"{}\".", name, SqlName(type));
    }
    partition_columns.push_back(position);
    this->partition_by.push_back(fields[position]->name());
  }
  Fields data_fields;
  for (int i = 0; i < std::ssize(fields); ++i) {
    if (std::ranges::contains(partition_columns, i)) continue;
    data_columns.push_back(i);
    data_fields.push_back(fields[i]);
  }
  if (data_fields.empty()) {
    FailAnalysis("ALL_PARTITION_COLUMNS_NOT_ALLOWED",
                 "At least one column must not be a partition column.");
  }
  data_types = TypesOf(data_fields);
  encoding = encode(data_fields);
}

void DataLayout::Apply(const WriteSpec& spec, const Settings& settings) {
  shape = spec.shape;
  // Rows that agree in all of those columns are already together.
  if (!shape.by.empty() && (shape.files == 0 || std::ranges::all_of(shape.by, [&](int column) {
                              return std::ranges::contains(partition_columns, column);
                            }))) {
    shape = {.files = 1};
  }
  const auto limit = spec.options.GetInt("maxRecordsPerFile", 0).or_else([&] {
    return settings.conf.GetInt("spark.sql.files.maxRecordsPerFile", 0);
  });
  if (limit > 0) max_file_rows = *limit;
}

std::vector<std::string> ResultLines(const std::vector<std::string>& results) {
  std::vector<std::string> lines;
  for (const std::string& result : results) {
    for (const std::string_view line : absl::StrSplit(result, '\n', absl::SkipEmpty()))
      lines.emplace_back(line);
  }
  return lines;
}

void RequireStagedFile(const Location& file) {
  if (file->Stat(file.path)) return;
  Fail(ErrorKind::kExecution, "STAGED_FILE_MISSING",
       "{} was written for a batch that is not published yet, and has been deleted since. Restore "
       "it, or start again "
       "with a new checkpoint and output.",
       file.path);
}

}  // namespace tailrace
