#include "connectors/file/file_stream.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/log.h"
#include "connectors/file/new_files.h"
#include "connectors/file/spark_source_log.h"
#include "plan/takeover.h"

namespace tailrace {
namespace {

std::vector<DataFile> FilesOf(const Range& range) {
  std::vector<DataFile> files;
  for (ByteReader in(range.detail); !in.done();) files.push_back(DataFile::Read(in));
  return files;
}

std::string OffsetText(int64_t number) { return fmt::format(R"({{"logOffset":{}}})", number); }

// The number of an entry in Spark's log.
int64_t FromSpark(const std::string& text) {
  constexpr std::string_view kKind = "a file source";
  const Json offset = ParseSparkOffset(text, kKind, "logOffset");
  if (!offset["logOffset"].is_number_unsigned() || offset["logOffset"] > INT32_MAX)
    FailForeignOffset(text, kKind);
  return offset["logOffset"];
}

// cleanSource
class Cleaner {
 public:
  Cleaner(const ReadSpec& spec, const Settings& settings) : conf_(settings.conf) {
    const std::string mode = absl::AsciiStrToLower(spec.options.Get("cleanSource", "off"));
    if (mode != "off" && mode != "delete" && mode != "archive")
      spec.options.FailValue("cleanSource", "off, delete or archive");
    on = mode != "off";
    if (mode != "archive") return;
    if (spec.options.Has("sourceArchiveDir"))
      archive_ = Locate(*spec.options.Get("sourceArchiveDir"), conf_);
    for (const std::string& path : spec.paths) {
      const Location source = Locate(path, conf_);
      const std::string fixed = (FixedPart(source) / "").path;
      if (!archive_ || archive_->storage != source.storage ||
          (archive_->path + "/").starts_with(fixed)) {
        spec.options.FailValue("sourceArchiveDir",
                               "a folder on the source's store, outside the source");
      }
    }
  }

  // The rows are safe by now, so a failure only leaves a file behind.
  void Clean(const DataFile& file) const try {
    const Location where = Locate(file.uri, conf_);
    const auto now = where->Stat(where.path);
    if (!now) return;
    if (now->size != file.size ||
        now->modified_micros / 1'000'000 != file.modified_micros / 1'000'000) {
      return Log(LogLevel::kWarning, "{} has changed since it was read, so it is not cleaned up",
                 file.uri);
    }
    archive_ ? where->Rename(where.path, archive_->path + where.path) : where->Delete(where.path);
  } catch (const Error& error) {
    Log(LogLevel::kWarning, "Could not clean up a source file: {}", error.what());
  }

  bool on;

 private:
  const Options conf_;
  std::optional<Location> archive_;
};

class FileStream : public Stream, public StreamAfterSpark {
 public:
  FileStream(const ReadSpec& spec, const FileScan& scan, const Settings& settings,
             const StreamContext& context)
      : scan_(scan),
        seen_(context.seen),
        conf_(settings.conf),
        max_files_(spec.options.GetInt("maxFilesPerTrigger", 1)),
        max_bytes_(spec.options.GetBytes("maxBytesPerTrigger")),
        latest_first_(spec.options.GetBool("latestFirst", false)),
        name_only_(spec.options.GetBool("fileNameOnly", false)),
        // As in Spark, age is ignored where it would lose a backlog that is read newest first.
        max_age_(latest_first_ && (max_files_ || max_bytes_)
                     ? std::nullopt
                     : spec.options.GetDuration("maxFileAge")),
        cleaner_(spec, settings),
        new_files_(
            Listing(spec.paths, spec.options, settings),
            [this](const std::string& uri) {
              return waiting_.contains(KeyOf(uri)) || seen_.Contains(KeyOf(uri));
            },
            context.wake) {
    if (max_files_ && max_bytes_)
      spec.options.FailValue("maxBytesPerTrigger", "no value beside maxFilesPerTrigger");
  }

  StreamPosition TakeOver(const SparkOffsets& spark) override {
    const int64_t closed = spark.closed.transform(FromSpark).value_or(-1);
    const int64_t open = spark.open.transform(FromSpark).value_or(closed);
    // Those that are gone fail the read, as in Spark, unless ignoreMissingFiles is set.
    std::map<std::string, DataFile> unfinished;
    Listing listing = new_files_.listing();
    ReadSparkSourceLog(spark.folder, open, [&](int64_t entry, const std::string& logged) {
      const std::string uri = name_only_ ? logged : Locate(logged, conf_).Uri();
      if (!name_only_ && !listing.Covers(uri)) {
        FailTakeover(
            "Spark has read {}, which is not under the path of the query's source in that "
            "position, so its files would be read again. Spell the path as it was in Spark, or "
            "if the files have moved, set the option fileNameOnly.",
            uri);
      }
      entry <= closed ? seen_.Add(KeyOf(uri)) : void(unfinished[KeyOf(uri)] = {uri, 1});
    });
    StreamPosition position;
    if (closed >= 0) position.offset = OffsetText(closed);
    if (open <= closed) return position;
    listing.ForEach({[&](DataFile file) {
      if (const auto found = unfinished.find(KeyOf(file.uri)); found != unfinished.end())
        found->second = std::move(file);
      return true;
    }});
    position.open = Range{OffsetText(open)};
    for (const auto& [key, file] : unfinished) file.Write(position.open->detail);
    return position;
  }

  void FixEnd(const std::optional<std::string>&) override {
    Refresh();
    Refill();
    fixed_ = true;
  }

  void Refresh() override { refreshes_ = true; }

  std::optional<Range> Next(const std::optional<std::string>& start, bool unlimited) override {
    if (!fixed_ && (backlog_.empty() || latest_first_)) Refill();
    if (backlog_.empty()) return std::nullopt;
    const int64_t number = start ? Json::parse(*start).at("logOffset").get<int64_t>() + 1 : 0;
    Range range{OffsetText(number)};
    for (int64_t files = 1, bytes = 0; !backlog_.empty(); ++files) {
      const auto next = latest_first_ ? std::prev(backlog_.end()) : backlog_.begin();
      bytes += next->second.size;
      if (!unlimited && files > 1 &&
          (files > max_files_.value_or(files) || bytes > max_bytes_.value_or(bytes)))
        break;
      next->second.Write(range.detail);
      backlog_.erase(next);
    }
    return range;
  }

  std::vector<Split> Take(const std::optional<std::string>&, const Range& range,
                          const ScanRequest& request) override {
    const std::vector<DataFile> files = FilesOf(range);
    for (const DataFile& file : files) {
      seen_.Add(KeyOf(file.uri));
      waiting_.erase(KeyOf(file.uri));
    }
    return scan_.Splits(files, request);
  }

  void Closed(const Range& range) override {
    if (!cleaner_.on) return;
    for (const DataFile& file : FilesOf(range)) cleaner_.Clean(file);
  }

  int64_t PollMicros() override { return new_files_.PollMicros(); }

  std::map<std::string, std::string> Metrics(const std::string&) override {
    return {{"numFilesOutstanding", std::to_string(backlog_.size())}};
  }

 private:
  std::string KeyOf(const std::string& uri) const {
    return name_only_ ? uri.substr(uri.rfind('/') + 1) : uri;
  }

  void Refill() {
    if (std::exchange(refreshes_, false)) new_files_.Refresh();
    for (DataFile& file : new_files_.Find()) {
      // A file is read once, so one that may still grow is left for later.
      if (const Location where = Locate(file.uri, conf_); !where->IsRemote()) {
        if (where->IsBeingWritten(where.path)) continue;
        const FileInfo now =
            where->Stat(where.path).value_or(FileInfo{"", file.size, file.modified_micros});
        file.size = now.size;
        if (cleaner_.on) file.modified_micros = now.modified_micros;
      }
      newest_ = std::max(newest_, file.modified_micros);
      if (waiting_.insert(KeyOf(file.uri)).second)
        backlog_.emplace(file.modified_micros, std::move(file));
    }
    if (cleaner_.on && new_files_.listing().has_log())
      Refuse("cleanSource on the output of a file sink, whose log would still list the files");
    if (max_age_) backlog_.erase(backlog_.begin(), backlog_.lower_bound(newest_ - *max_age_));
  }

  const FileScan& scan_;
  SeenSet& seen_;
  const Options conf_;
  const std::optional<int64_t> max_files_;
  const std::optional<int64_t> max_bytes_;
  const bool latest_first_;
  const bool name_only_;
  const std::optional<int64_t> max_age_;
  const Cleaner cleaner_;
  std::multimap<int64_t, DataFile> backlog_;  // By time.
  std::unordered_set<std::string> waiting_;   // Found, and not taken yet.
  bool fixed_ = false;
  bool refreshes_ = false;
  int64_t newest_ = 0;
  NewFiles new_files_;
};

}  // namespace

std::unique_ptr<Stream> OpenFileStream(const ReadSpec& spec, const FileScan& scan,
                                       const Settings& settings, const StreamContext& context) {
  return std::make_unique<FileStream>(spec, scan, settings, context);
}

}  // namespace tailrace
