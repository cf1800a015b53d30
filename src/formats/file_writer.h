// Writing one data file.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/io/type_fwd.h>

#include "base/settings.h"
#include "types/chunk.h"

namespace tailrace {

// Where a Parquet footer keeps Spark's schema.
inline constexpr std::string_view kSparkSchemaKey = "org.apache.spark.sql.parquet.row.metadata";

// What is known about one column, or one field of a struct, in a file.
struct ColumnBounds {
  std::vector<std::string> path;
  int64_t nulls = 0;
  ArrayPtr min;  // One row each, or null if there is no bound.
  ArrayPtr max;
};

// One thread uses it at a time.
class FileWriter {
 public:
  virtual ~FileWriter() = default;

  virtual void Write(const Chunk& chunk) = 0;
  // At most this much is held in memory. Flush releases it.
  virtual int64_t buffered_bytes() const { return 0; }
  virtual void Flush() {}
  // Writes the end of the file and closes the stream. Returns the file's size.
  virtual int64_t Close() = 0;
  // After Close, in the schema's order. Columns about which nothing is known are left out.
  virtual std::vector<ColumnBounds> Bounds() const { return {}; }
};

using OutputPtr = std::shared_ptr<arrow::io::OutputStream>;

// A format with its columns and options. Thread-safe.
struct FileEncoding {
  std::string extension;  // ".snappy.parquet"
  std::function<std::unique_ptr<FileWriter>(OutputPtr)> open;
};

// Each fails on columns that it cannot hold, and refuses options that it does not implement.
FileEncoding CsvEncoding(const Fields& fields, const Options& options, const Settings& settings);
FileEncoding JsonEncoding(const Fields& fields, const Options& options, const Settings& settings);
FileEncoding OrcEncoding(const Fields& fields, const Options& options, const Settings& settings);
FileEncoding ParquetEncoding(const Fields& fields, const Options& options,
                             const Settings& settings);
FileEncoding TextEncoding(const Fields& fields, const Options& options, const Settings& settings);
FileEncoding XmlEncoding(const Fields& fields, const Options& options, const Settings& settings);

// The memory that a chunk's rows take.
int64_t ChunkBytes(const Chunk& chunk);

// The bytes that stand for a value, not null, of a type that is not nested.
std::string_view ValueBytes(const arrow::Array& array, int64_t row);

}  // namespace tailrace
