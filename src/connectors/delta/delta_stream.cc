#include "connectors/delta/delta_stream.h"

#include <algorithm>

#include <absl/strings/match.h>
#include <arrow/type.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/log.h"
#include "connectors/delta/time_order.h"
#include "plan/takeover.h"
#include "types/text.h"

namespace tailrace {
namespace {

// Delta's own offset, with two more keys while a snapshot is read in time order.
struct Offset {
  std::string table_id;
  int64_t version = 0;
  int64_t index = -1;        // The last file taken from that version.
  bool in_snapshot = false;  // The files are all those of the version, and not its commit's.
  std::string time_column;
  int64_t time = INT64_MIN;  // The rows before this have been taken.

  static Offset Parse(const std::string& text) {
    const Json json = Json::parse(text);
    return {json.at("reservoirId"),
            json.at("reservoirVersion"),
            json.at("index"),
            json.at("isStartingVersion"),
            json.value("eventTimeColumn", ""),
            json.value("eventTime", INT64_MIN)};
  }

  std::string Text() const {
    Json json = {{"sourceVersion", 1},
                 {"reservoirId", table_id},
                 {"reservoirVersion", version},
                 {"index", index},
                 {"isStartingVersion", in_snapshot}};
    if (!time_column.empty()) json.update({{"eventTimeColumn", time_column}, {"eventTime", time}});
    return ToText(json);
  }

  Offset NextVersion() const { return {table_id, version + 1}; }
};

// What a batch may still take.
struct Allowance {
  int64_t files;
  int64_t bytes;
  bool Left() const { return files > 0 && bytes > 0; }
};

class DeltaStream : public Stream, public StreamAfterSpark, private SplitReader {
 public:
  DeltaStream(delta::TablePtr table, int64_t opened_version, const TableScan& scan,
              const Options& options, const Settings& settings, const StreamContext& context)
      : table_(std::move(table)),
        opened_version_(opened_version),
        scan_(scan),
        options_(options),
        settings_(settings),
        event_time_(context.event_time),
        limits_{options.GetInt("maxFilesPerTrigger", 1)
                    .value_or(options.Has("maxBytesPerTrigger") ? INT64_MAX : 1000),
                options.GetBytes("maxBytesPerTrigger").value_or(INT64_MAX)},
        pin_(table_->PinSince(0)),
        subscription_(table_->Subscribe(context.wake)),
        watch_(table_->folder()->Watch(table_->log().folder().path,
                                       [wake = context.wake](std::string_view) { wake(); })) {}

  std::optional<std::string> InitialOffset() override {
    Offset start{scan_.definition().id, opened_version_};
    if (const auto millis = MillisOption(options_, "startingTimestamp", settings_)) {
      if (options_.Has("startingVersion"))
        options_.FailValue("startingTimestamp", "no value beside startingVersion");
      const std::vector<int64_t> versions = table_->log().Versions();
      const size_t before = table_->log().CountBefore(versions, *millis);
      start.version = before < versions.size() ? versions[before] : opened_version_ + 1;
    } else if (absl::EqualsIgnoreCase(options_.Get("startingVersion", ""), "latest")) {
      ++start.version;
    } else if (const auto version = options_.GetInt("startingVersion", 0)) {
      if (*version > opened_version_ + 1)
        options_.FailValue("startingVersion",
                           fmt::format("a version up to {}", opened_version_ + 1));
      start.version = *version;
    } else {
      start.in_snapshot = !SnapshotFiles(opened_version_).empty();
      if (!start.in_snapshot) return start.NextVersion().Text();
      start.time_column = ChooseTimeColumn();
    }
    return start.Text();
  }

  StreamPosition TakeOver(const SparkOffsets& spark) override {
    if (!spark.closed && !spark.open) return {InitialOffset()};
    if (!spark.open) return {FromSpark(*spark.closed).Text()};
    const Offset end = FromSpark(*spark.open);
    const Offset start = spark.closed ? FromSpark(*spark.closed) : SparksStart(end);
    std::vector<delta::FilePtr> files;
    Offset at = start;
    // Whole versions, and then a part of the last.
    while (at.version < end.version || (at.version == end.version && at.index < end.index)) {
      Allowance allowance{at.version < end.version ? INT64_MAX : end.index - at.index, INT64_MAX};
      std::vector<delta::FilePtr> taken;
      at.in_snapshot ? TakeFiles(SnapshotFiles(at.version), at, allowance, taken)
                     : TakeCommits(at.version, at, allowance, taken);
      files.append_range(taken);
    }
    return {start.Text(), RangeOf(at, {}, files)};
  }

  void FixEnd(const std::optional<std::string>&) override {
    last_version_ = table_->Existing(false).number;
  }

  std::optional<Range> Next(const std::optional<std::string>& start, bool unlimited) override {
    Offset at = Offset::Parse(*start);
    const delta::Table::Version newest = table_->Existing(false);
    if (newest.definition->id != at.table_id) {
      Fail(ErrorKind::kExecution, "DIFFERENT_DELTA_TABLE_READ_BY_STREAMING_SOURCE",
           "The table at {} is not the one that this checkpoint has read: it was deleted and "
           "created again. Give the query a new checkpointLocation.",
           table_->folder().Name());
    }
    newest_version_ = newest.number;
    if (*pin_ == 0) Pin(at);
    Allowance allowance = unlimited ? Allowance{INT64_MAX, INT64_MAX} : limits_;
    std::vector<delta::FilePtr> files;
    TimeSpan span;
    if (!at.time_column.empty()) {
      span = TakeSpan(at, allowance, files);
    } else if (at.in_snapshot) {
      TakeFiles(SnapshotFiles(at.version), at, allowance, files);
    }
    if (!at.in_snapshot && files.empty())
      TakeCommits(last_version_.value_or(newest.number), at, allowance, files);
    // Commits that bring no rows, as compactions do, cost no batch unless they pile up.
    const Offset from = Offset::Parse(*start);
    constexpr int64_t kMostPassedOver = 100;
    if (files.empty() && !from.in_snapshot && at.version - from.version < kMostPassedOver)
      return std::nullopt;
    return RangeOf(at, span, files);
  }

  std::vector<Split> Take(const std::optional<std::string>& start, const Range& range,
                          const ScanRequest& request) override {
    ByteReader in(range.detail);
    span_ = in.Fixed<TimeSpan>();
    const std::string column = Offset::Parse(*start).time_column;
    span_column_ = column.empty() ? -1 : TimeColumn(column);
    std::vector<DataFile> files;
    while (!in.done()) files.push_back(DataFile::Read(in));
    return scan_.Splits(files, request);
  }

  const SplitReader* reader() const override { return this; }
  void Closed(const Range& range) override { Pin(Offset::Parse(range.end_offset)); }

  bool HoldsWatermark(const std::optional<std::string>& offset) override {
    return offset->contains(R"("isStartingVersion":true)") && !offset->contains("eventTimeColumn");
  }

  int64_t PollMicros() override { return kMicrosPerSecond; }

  // The files that are left of the first snapshot, and the commits that are not read in full.
  std::map<std::string, std::string> Metrics(const std::string& end) override {
    const Offset at = Offset::Parse(end);
    const int64_t files = at.in_snapshot ? std::ssize(SnapshotFiles(at.version)) - at.index - 1 : 0;
    const int64_t commits = newest_version_ - at.version + (at.in_snapshot ? 0 : 1);
    return {{"numFilesOutstanding", std::to_string(files)},
            {"numCommitsOutstanding", std::to_string(std::max<int64_t>(0, commits))}};
  }

 private:
  void Read(const Split& split, const ScanRequest& request, MalformedRecords& malformed,
            const std::function<void(Chunk)>& emit) const override {
    if (span_column_ < 0) return scan_.Read(split, request, malformed, emit);
    ScanRequest with_time = request;
    with_time.columns.insert(with_time.columns.begin(), span_column_);
    const auto own = std::ranges::find(request.columns, span_column_);
    const bool has_time = own != request.columns.end();
    scan_.Read(split, has_time ? request : with_time, malformed, [&](const Chunk& chunk) {
      Chunk kept =
          span_.Filter(chunk, has_time ? static_cast<int>(own - request.columns.begin()) : 0);
      if (!has_time) kept.columns.erase(kept.columns.begin());
      emit(std::move(kept));
    });
  }

  Range RangeOf(const Offset& end, TimeSpan span, const std::vector<delta::FilePtr>& files) const {
    Range range{end.Text(), std::string(BytesOf(span))};
    for (const delta::FilePtr& file : files) scan_.Describe(*file).Write(range.detail);
    return range;
  }

  Offset FromSpark(const std::string& text) const {
    const std::string kind = "the Delta table " + table_->folder().Name();
    const Json json = ParseSparkOffset(text, kind, "reservoirId");
    if (json["reservoirId"] != scan_.definition().id) FailForeignOffset(text, kind);
    const auto has = [&](const char* key, int64_t least, int64_t most) {
      return json.contains(key) && json[key].is_number_integer() && json[key] >= least &&
             json[key] <= most;
    };
    // Any further key could change which rows have been read.
    if (json.size() != 5 || !has("sourceVersion", 1, 1) || !has("index", -1, INT64_MAX - 1) ||
        !has("reservoirVersion", 0, table_->Existing(false).number + 1) ||
        !json.contains("isStartingVersion") || !json["isStartingVersion"].is_boolean()) {
      FailTakeover(
          "Spark's offset {} is past the end of {}, or comes from schema tracking or another "
          "feature that Tailrace does not have.",
          text, kind);
    }
    return Offset::Parse(text);
  }

  // Spark does not record where its first batch starts, and works it out like this.
  Offset SparksStart(const Offset& end) {
    if (absl::EqualsIgnoreCase(options_.Get("startingVersion", ""), "latest")) {
      FailTakeover(
          "Spark did not finish its first batch, and has not recorded which version of {} was the "
          "latest. Set startingVersion to a number; that batch ends in version {}.",
          table_->folder().Name(), end.index < 0 ? end.version - 1 : end.version);
    }
    if (options_.Has("startingVersion") || options_.Has("startingTimestamp"))
      return Offset::Parse(*InitialOffset());
    return {end.table_id, end.in_snapshot ? end.version : end.version - 1, -1, true};
  }

  // VACUUM must keep what was removed after the last version that has been read in full.
  void Pin(const Offset& at) {
    const int64_t now = SystemClock().Now();
    if (now - std::exchange(pinned_at_, now) < kMicrosPerSecond / 10 && *pin_ != 0) return;
    *pin_ = table_->log().MillisOf(at.version - 1).value_or(1) - 1000;
  }

  std::string ChooseTimeColumn() const {
    if (!options_.GetBool(
            "withEventTimeOrder",
            settings_.conf.GetBool("spark.databricks.delta.withEventTimeOrder.enabled", false)))
      return "";
    if (event_time_ && *event_time_ < scan_.fields().size() &&
        TimeOrder::Suits(*scan_.fields()[*event_time_]->type()))
      return scan_.fields()[*event_time_]->name();
    Log(LogLevel::kWarning,
        "withEventTimeOrder needs a watermark on a time column of {}. The watermark will wait for "
        "its whole snapshot instead",
        table_->folder().Name());
    return "";
  }

  int TimeColumn(const std::string& name) const {
    const int column = FindField(scan_.fields(), name);
    if (column < 0)
      FailAnalysis("DELTA_SCHEMA_CHANGED",
                   "The table no longer has the column `{}`, by which its snapshot is being read.",
                   name);
    return column;
  }

  const std::vector<delta::FilePtr>& SnapshotFiles(int64_t version) {
    if (!snapshot_) {
      snapshot_ = table_->log().Load(version).Files();
      std::ranges::sort(*snapshot_, {}, [](const delta::FilePtr& file) {
        return std::tie(file->millis, file->path);
      });
    }
    return *snapshot_;
  }

  TimeSpan TakeSpan(Offset& at, Allowance allowance, std::vector<delta::FilePtr>& taken) {
    const std::vector<delta::FilePtr>& files = SnapshotFiles(at.version);
    if (!order_) order_.emplace(scan_, files, TimeColumn(at.time_column));
    double bytes = 0;
    for (const delta::FilePtr& file : files) bytes += static_cast<double>(file->size);
    const double share =
        std::min(static_cast<double>(allowance.files) / static_cast<double>(files.size()),
                 static_cast<double>(allowance.bytes) / bytes);
    // Each span may have to read every file, so there are not too many.
    const TimeSpan span = order_->SpanFrom(at.time, std::max(share, 0.01));
    for (size_t i = 0; i < files.size(); ++i) {
      if (order_->Overlaps(i, span)) taken.push_back(files[i]);
    }
    at.time = span.to;
    if (span.to == INT64_MAX) at = at.NextVersion();
    return span;
  }

  static void TakeFiles(const std::vector<delta::FilePtr>& files, Offset& at, Allowance& allowance,
                        std::vector<delta::FilePtr>& taken) {
    while (at.index + 1 < std::ssize(files) && allowance.Left()) {
      taken.push_back(files[++at.index]);
      --allowance.files;
      allowance.bytes -= taken.back()->size;
    }
    if (at.index + 1 >= std::ssize(files)) at = at.NextVersion();
  }

  // A commit that fails the query does so only after the rows before it have been delivered.
  void TakeCommits(int64_t last, Offset& at, Allowance& allowance,
                   std::vector<delta::FilePtr>& taken) {
    snapshot_.reset();
    order_.reset();
    while (at.version <= last && allowance.Left()) {
      if (read_version_ != at.version) {
        const std::optional<delta::Commit> commit = table_->log().Read(at.version);
        if (!taken.empty() && (!commit || Objection(*commit, at.version))) return;
        if (!commit) {
          at = {at.table_id, SkipLost(at.version)};
          continue;
        }
        if (const auto error = Objection(*commit, at.version)) throw Error(*error);
        appended_ = commit->adds;
        std::erase_if(appended_, [&](const delta::FilePtr& file) { return !file->data_change; });
        if (options_.GetBool("skipChangeCommits", false) &&
            std::ranges::any_of(commit->removes, &delta::File::data_change))
          appended_.clear();
        read_version_ = at.version;
      }
      TakeFiles(appended_, at, allowance, taken);
    }
  }

  std::optional<Error> Objection(const delta::Commit& commit, int64_t version) const {
    const delta::Definition& opened = scan_.definition();
    if (!commit.metadata.empty() || !commit.protocol.empty()) {
      const delta::Definition then(commit.protocol.empty() ? opened.protocol : commit.protocol,
                                   commit.metadata.empty() ? opened.metadata : commit.metadata);
      if (version > opened_version_ && !opened.HoldsFilesOf(then)) {
        return Error(
            ErrorKind::kExecution, "DELTA_SCHEMA_CHANGED_WITH_VERSION",
            fmt::format(
                "The columns of {} changed at version {}. Start the query again to read them.",
                table_->folder().Name(), version));
      }
    }
    const bool adds = std::ranges::any_of(commit.adds, &delta::File::data_change);
    if (std::ranges::none_of(commit.removes, &delta::File::data_change) ||
        options_.GetBool("skipChangeCommits", false) || options_.GetBool("ignoreChanges", false) ||
        (!adds && options_.GetBool("ignoreDeletes", false))) {
      return std::nullopt;
    }
    return Error(ErrorKind::kUnsupported,
                 adds ? "DELTA_SOURCE_TABLE_IGNORE_CHANGES" : "DELTA_SOURCE_IGNORE_DELETE",
                 fmt::format("Version {} of {} {} rows, and a stream reads only appends. To pass "
                             "over such commits, set the option {}.",
                             version, table_->folder().Name(), adds ? "changes" : "deletes",
                             adds ? "skipChangeCommits" : "ignoreDeletes"));
  }

  int64_t SkipLost(int64_t version) const {
    if (options_.GetBool("failOnDataLoss", true)) {
      Fail(ErrorKind::kExecution, "DELTA_MISSING_FILES_UNEXPECTED_VERSION",
           "Version {} of {} was cleaned up before it was read. To go on without it, set the "
           "option failOnDataLoss to false.",
           version, table_->folder().Name());
    }
    const std::vector<int64_t> versions = table_->log().Versions();
    const auto next = std::ranges::upper_bound(versions, version);
    Log(LogLevel::kWarning, "Version {} of {} was cleaned up before it was read", version,
        table_->folder().Name());
    return next == versions.end() ? version + 1 : *next;
  }

  const delta::TablePtr table_;
  const int64_t opened_version_;
  int64_t newest_version_ = opened_version_;  // When Next last looked.
  const TableScan& scan_;
  const Options options_;
  const Settings settings_;
  const std::optional<int> event_time_;
  const Allowance limits_;
  const delta::Table::Pin pin_;
  int64_t pinned_at_ = 0;
  const StorageHandle subscription_;
  const StorageHandle watch_;

  std::optional<int64_t> last_version_;
  std::optional<std::vector<delta::FilePtr>> snapshot_;
  std::optional<TimeOrder> order_;
  int64_t read_version_ = -1;
  std::vector<delta::FilePtr> appended_;  // By that version.
  TimeSpan span_;
  int span_column_ = -1;
};

}  // namespace

std::unique_ptr<Stream> OpenDeltaStream(delta::TablePtr table, int64_t opened_version,
                                        const TableScan& scan, const Options& options,
                                        const Settings& settings, const StreamContext& context) {
  return std::make_unique<DeltaStream>(std::move(table), opened_version, scan, options, settings,
                                       context);
}

std::optional<int64_t> MillisOption(const Options& options, std::string_view key,
                                    const Settings& settings) {
  if (!options.Has(key)) return std::nullopt;
  const auto micros = ParseTimestamp(*options.Get(key), settings.zone);
  if (!micros) options.FailValue(key, "a date or a time");
  return FloorDivide(*micros, kMicrosPerMilli);
}

}  // namespace tailrace
