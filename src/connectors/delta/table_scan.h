#pragma once

#include <map>
#include <string>
#include <vector>

#include "connectors/file/file_scan.h"
#include "delta/table.h"

namespace tailrace {

// Reads a table's files as its columns, without the rows that deletion vectors list. Thread-safe.
class TableScan : public SplitReader {
 public:
  // Beyond `_metadata`, a request can ask for the column `kRowColumn`: a file's index among those
  // given to Splits, shifted by kRowBits, plus the row's position in the file.
  static constexpr int kRowBits = 40;
  static constexpr const char* kRowColumn = "__tailrace_row";

  // `fields` are the definition's, and perhaps more.
  TableScan(Location table, delta::DefinitionPtr definition, const Fields& fields,
            Settings settings);

  const Fields& fields() const { return fields_; }
  const delta::Definition& definition() const { return *definition_; }

  // `left_out` is a portable 64-bit Roaring bitmap of more rows not to read, or empty.
  DataFile Describe(const delta::File& file, int64_t index = 0,
                    std::string_view left_out = "") const;
  // Without the files whose statistics the request's filters exclude.
  std::vector<DataFile> Choose(const std::vector<delta::FilePtr>& files,
                               const ScanRequest& request) const;
  std::vector<Split> Splits(const std::vector<DataFile>& files, const ScanRequest& request) const {
    return scan_.Splits(files, request);
  }
  bool MayMatch(const DataFile& file, const ScanRequest& request) const {
    return scan_.MayMatch(file, request);
  }
  void Read(const Split& split, const ScanRequest& request, MalformedRecords& malformed,
            const std::function<void(Chunk)>& emit) const override;

  // A request for every column of the table.
  ScanRequest Everything(int workers) const;

 private:
  const Location table_;
  const delta::DefinitionPtr definition_;
  const Options conf_;
  const Fields fields_;
  const Fields stored_;
  const std::vector<std::string> stored_partition_by_;
  const FileScan scan_;
};

}  // namespace tailrace
