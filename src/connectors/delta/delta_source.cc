#include <algorithm>
#include <mutex>

#include <arrow/type.h>
#include <fmt/format.h>

#include "connectors/delta/delta_table.h"
#include "connectors/file/file_scan.h"
#include "delta/table_log.h"
#include "formats/path_text.h"

namespace tailrace {
namespace {

class DeltaSource : public Source {
 public:
  DeltaSource(const ReadSpec& spec, const Settings& settings)
      : table_(Locate(spec.paths[0], {})),
        version_(spec.options.GetInt("versionAsOf", 0)),
        log_(table_, version_),
        fields_(AsNullable(arrow::struct_(log_.snapshot().fields))->fields()),
        scan_(ParquetFormat({}, settings), fields_, settings) {
    if (!log_.snapshot().exists()) {
      FailAnalysis(table_->Stat(table_.path) ? "DELTA_MISSING_DELTA_TABLE" : "PATH_NOT_FOUND",
                   "There is no Delta table at {}.", table_.Uri());
    }
    log_.snapshot().RequireReadable();
  }

  const Fields& fields() const override { return fields_; }
  std::string Description() const override { return fmt::format("DeltaTable[{}]", table_.Uri()); }
  std::string Identity() const override { return "delta " + table_.Uri(); }
  std::unique_ptr<Stream> OpenStream(StreamContext) const override {
    Refuse("streaming from a Delta table");
  }

  std::vector<Split> Splits(const ScanRequest& request) const override {
    const std::scoped_lock lock(mutex_);
    if (!version_) log_.Update();
    log_.snapshot().RequireReadable();
    std::vector<std::pair<int64_t, DataFile>> numbered;
    for (const auto& [encoded, file] : log_.snapshot().files) {
      const std::string path = UriDecode(encoded);
      const bool absolute = encoded.starts_with('/') || encoded.find(":/") < encoded.find('=');
      numbered.emplace_back(file.sequence,
                            DataFile{absolute ? path : (table_ / path).Uri(),
                                     file.size,
                                     {file.partition_values.begin(), file.partition_values.end()}});
    }
    std::ranges::sort(numbered, {}, [](const auto& entry) { return entry.first; });
    std::vector<DataFile> files;
    for (auto& entry : numbered) files.push_back(std::move(entry.second));
    return scan_.Splits(files, request);
  }

  void Read(const Split& split, const ScanRequest& request, MalformedRecords& malformed,
            const std::function<void(Chunk)>& emit) const override {
    scan_.Read(split, request, malformed, emit);
  }

 private:
  Location table_;
  std::optional<int64_t> version_;
  mutable std::mutex mutex_;
  mutable delta::TableLog log_;
  Fields fields_;
  FileScan scan_;
};

}  // namespace

SourcePtr OpenDeltaSource(const ReadSpec& spec, const Settings& settings) {
  if (spec.streaming) Refuse("streaming from a Delta table");
  if (spec.paths.size() > 1) Refuse("reading several Delta tables in one call");
  if (spec.schema) Refuse("a schema for a Delta table, which has its own");
  spec.options.RefuseAny("Delta tables", {"timestampAsOf", "readChangeFeed", "readChangeData"});
  return std::make_shared<DeltaSource>(spec, settings);
}

}  // namespace tailrace
