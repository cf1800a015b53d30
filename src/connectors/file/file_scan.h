#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "formats/file_format.h"
#include "plan/source.h"

namespace tailrace {

// By column name. The values are text, or null.
using PartitionValues = std::vector<std::pair<std::string, std::optional<std::string>>>;

struct DataFile {
  std::string uri;
  int64_t size = 0;
  PartitionValues partition;
  int64_t modified_micros = 0;
  std::string note;  // For the source that listed it.

  // This form is stored in the journal.
  void Write(std::string& out) const;
  static DataFile Read(ByteReader& in);
};

// The `_metadata` column, which comes after a file source's own.
const FieldPtr& FileMetadataField();

// Reads data files, giving each the columns that its partition holds. File sources and Delta tables
// differ only in how they find the files. Thread-safe.
class FileScan {
 public:
  FileScan(FileFormatPtr format, const Fields& fields, const Options& options, Settings settings);

  // Whether the request's filters allow a file's partition.
  bool MayMatch(const DataFile& file, const ScanRequest& request) const;
  // Leaves out the files that do not. Large files are cut and small ones grouped.
  std::vector<Split> Splits(const std::vector<DataFile>& files, const ScanRequest& request) const;

  // Takes a file's chunks, each with its first row's position in the file if the format has one.
  using Rows = std::function<void(Chunk, int64_t first_row)>;
  void Read(const Split& split, const ScanRequest& request, MalformedRecords& malformed,
            const std::function<Rows(const DataFile&)>& open) const;

 private:
  // By position in the fields.
  std::map<int, ArrayPtr> Constants(const DataFile& file) const;
  void ReadSlice(const DataFile& file, const FileSlice& slice, const ScanRequest& request,
                 MalformedRecords& malformed, const Rows& emit) const;

  FileFormatPtr format_;
  Fields fields_;
  Settings settings_;
  bool ignores_missing_;
  bool ignores_corrupt_;
};

}  // namespace tailrace
