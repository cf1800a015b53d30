
#include <arrow/type.h>
#include <fmt/format.h>

#include "connectors/delta/delta_stream.h"
#include "connectors/delta/delta_table.h"

namespace tailrace {
namespace {

std::optional<int64_t> VersionWanted(const delta::Log& log, const Options& options,
                                     const Settings& settings) {
  const auto millis = MillisOption(options, "timestampAsOf", settings);
  if (!millis) return options.GetInt("versionAsOf", 0);
  if (options.Has("versionAsOf")) options.FailValue("timestampAsOf", "no value beside versionAsOf");
  const std::vector<int64_t> versions = log.Versions();
  const size_t count = log.CountBefore(versions, *millis + 1);
  if (count == 0 || log.CountBefore(versions, *millis) == versions.size()) {
    FailAnalysis(count == 0 ? "DELTA_TIMESTAMP_EARLIER_THAN_COMMIT_RETENTION"
                            : "DELTA_TIMESTAMP_GREATER_THAN_COMMIT",
                 "{} is {} commit that the table has.", *options.Get("timestampAsOf"),
                 count == 0 ? "before the first" : "after the last");
  }
  return versions[count - 1];
}

delta::Table::Version Resolve(delta::Table& table, std::optional<int64_t> version) {
  if (!version) return table.Existing(false);
  const delta::Snapshot snapshot = table.log().Load(version);
  return {snapshot.version, snapshot.definition, snapshot.Files()};
}

class DeltaSource : public Source {
 public:
  DeltaSource(const ReadSpec& spec, const Settings& settings)
      : table_(delta::Table::Open(Locate(spec.paths[0], settings.conf))),
        options_(spec.options),
        settings_(settings),
        travels_(options_.Has("versionAsOf") || options_.Has("timestampAsOf")),
        opened_(Resolve(*table_, VersionWanted(table_->log(), options_, settings))),
        pin_(table_->PinSince(travels_ ? table_->log().MillisOf(opened_.number).value_or(0)
                                       : INT64_MAX)),
        scan_(table_->folder(), opened_.definition, opened_.definition->fields, settings) {}

  const Fields& fields() const override { return scan_.fields(); }
  Fields hidden_fields() const override { return {FileMetadataField()}; }
  std::string Description() const override {
    return fmt::format("DeltaSource[{}]", table_->folder().Uri());
  }
  std::string Identity() const override { return "delta " + table_->folder().Uri(); }
  std::unique_ptr<Stream> OpenStream(StreamContext context) const override {
    return OpenDeltaStream(table_, opened_.number, scan_, options_, settings_, context);
  }

  std::vector<Split> Splits(const ScanRequest& request) const override {
    if (travels_) return scan_.Splits(scan_.Choose(opened_.files, request), request);
    // Two scans of one query may list different versions, so the pin trails by one listing.
    const int64_t now = table_->PinFromNow()->load();
    *pin_ = std::min(now, listed_at_.exchange(now));
    const delta::Table::Version newest = table_->Existing(true);
    if (newest.definition != opened_.definition &&
        !newest.definition->HoldsFilesOf(*opened_.definition)) {
      FailAnalysis("DELTA_SCHEMA_CHANGE_SINCE_ANALYSIS",
                   "The columns of {} have changed since this query began. Run it again.",
                   table_->folder().Name());
    }
    return scan_.Splits(scan_.Choose(newest.files, request), request);
  }

  void Read(const Split& split, const ScanRequest& request, MalformedRecords& malformed,
            const std::function<void(Chunk)>& emit) const override {
    scan_.Read(split, request, malformed, emit);
  }

 private:
  const delta::TablePtr table_;
  const Options options_;
  const Settings settings_;
  const bool travels_;
  const delta::Table::Version opened_;
  const delta::Table::Pin pin_;
  mutable std::atomic<int64_t> listed_at_ = INT64_MAX;
  const TableScan scan_;
};

}  // namespace

SourcePtr OpenDeltaSource(const ReadSpec& spec, const Settings& settings) {
  if (spec.paths.size() > 1) Refuse("reading several Delta tables in one call");
  if (spec.schema) Refuse("a schema for a Delta table, which has its own");
  for (const char* key : {"readChangeFeed", "readChangeData"}) {
    if (spec.options.GetBool(key, false)) spec.options.RefuseAny("Delta tables", {key});
  }
  if (spec.streaming)
    spec.options.RefuseAny("Delta streams", {"versionAsOf", "timestampAsOf", "excludeRegex",
                                             "schemaTrackingLocation"});
  return std::make_shared<DeltaSource>(spec, settings);
}

}  // namespace tailrace
