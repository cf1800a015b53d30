#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/memory_budget.h"
#include "connectors/file/file_scan.h"
#include "formats/file_writer.h"
#include "plan/sink.h"

namespace tailrace {

struct WrittenFile {
  std::string path;  // Relative to the layout's folder.
  PartitionValues partition;
  int64_t size = 0;
  int64_t rows = 0;
  std::vector<ColumnBounds> bounds;
};

// How a table's rows become files.
struct DataLayout {
  // Fails if the partition columns do not suit the fields. `encode` is given the other fields.
  DataLayout(Location folder, const Fields& fields, const std::vector<std::string>& partition_by,
             const std::function<FileEncoding(const Fields&)>& encode);
  // Takes the shape and maxRecordsPerFile.
  void Apply(const WriteSpec& spec, const Settings& settings);

  Location folder;
  std::vector<TypePtr> types;
  std::vector<std::string> partition_by;  // Spelled as in the fields.
  std::vector<int> partition_columns;
  std::vector<int> data_columns;
  std::vector<TypePtr> data_types;
  FileEncoding encoding;
  // For timestamps in partition values; absent to write them as ISO text in UTC.
  std::optional<absl::TimeZone> zone;
  // One line of a writer's result.
  std::function<std::string(const WrittenFile&)> describe;

  WriteSpec::Shape shape;
  // With no shape: whether the workers share one file in each partition until it is large.
  bool gathers = false;
  int64_t max_file_rows = INT64_MAX;
};

// The files of one batch, in their partitions' folders and with unique names. It stays within the
// memory budget and a fixed number of open files. `layout` must outlive it, and it its writers.
class DataFiles {
 public:
  // `tag` goes into each name, before the extension.
  DataFiles(const DataLayout& layout, std::string tag, MemoryBudget& budget);
  ~DataFiles();

  // No writer may be finished before all have been given their rows.
  std::unique_ptr<SinkWriter> NewWriter(int worker);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// The lines of all writers' results.
std::vector<std::string> ResultLines(const std::vector<std::string>& results);

// For publishing, which can come long after writing.
void RequireStagedFile(const Location& file);

}  // namespace tailrace
