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
  int64_t modified_micros = 0;  // Not serialised.

  // This form is stored in the journal.
  void Write(std::string& out) const;
  static DataFile Read(ByteReader& in);
};

// Reads data files, giving each the columns that its partition holds. File sources and Delta tables
// differ only in how they find the files. Thread-safe.
class FileScan {
 public:
  FileScan(FileFormatPtr format, const Fields& fields, Settings settings);

  // Leaves out the files whose partitions the request's filters exclude. Large files are cut and
  // small ones grouped.
  std::vector<Split> Splits(const std::vector<DataFile>& files, const ScanRequest& request) const;
  void Read(const Split& split, const ScanRequest& request, MalformedRecords& malformed,
            const std::function<void(Chunk)>& emit) const;

 private:
  // By position in the fields.
  std::map<int, ArrayPtr> Constants(const DataFile& file) const;
  bool MayMatch(const DataFile& file, const ScanRequest& request) const;
  void ReadSlice(const DataFile& file, const FileSlice& slice, const ScanRequest& request,
                 MalformedRecords& malformed, const std::function<void(Chunk)>& emit) const;

  FileFormatPtr format_;
  Fields fields_;
  Settings settings_;
};

}  // namespace tailrace
