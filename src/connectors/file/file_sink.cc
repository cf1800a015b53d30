#include <fmt/format.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/uuid.h"
#include "connectors/file/data_files.h"
#include "connectors/file/files.h"
#include "connectors/file/listing.h"
#include "formats/path_text.h"
#include "plan/takeover.h"

namespace tailrace {
namespace {

FileEncoding EncodingOf(const WriteSpec& spec, const Fields& fields, const Settings& settings) {
  if (spec.format == "csv") return CsvEncoding(fields, spec.options, settings);
  if (spec.format == "json") return JsonEncoding(fields, spec.options, settings);
  if (spec.format == "xml") return XmlEncoding(fields, spec.options, settings);
  if (spec.format == "orc") return OrcEncoding(fields, spec.options, settings);
  return spec.format == "text" ? TextEncoding(fields, spec.options, settings)
                               : ParquetEncoding(fields, spec.options, settings);
}

// A line of a writer's result: a file's size, a space and its encoded path.
std::pair<int64_t, std::string> ParseLine(const std::string& line) {
  return {std::stoll(line), UriDecode(line.substr(line.find(' ') + 1))};
}

class FileSink : public Sink {
 public:
  FileSink(const WriteSpec& spec, const Location& written_to, const Settings& settings,
           MemoryBudget& budget)
      : folder_(Locate(spec.path, settings.conf)),
        layout_(written_to, spec.fields, spec.partition_by,
                [&](const Fields& fields) { return EncodingOf(spec, fields, settings); }),
        budget_(budget) {
    layout_.zone = settings.zone;
    layout_.Apply(spec, settings);
    layout_.describe = [](const WrittenFile& file) {
      return fmt::format("{} {}", file.size, UriEncode(file.path));
    };
  }

  std::string Description() const override { return fmt::format("FileSink[{}]", folder_.Uri()); }
  void Begin(const std::optional<BatchKey>&) override { files_.emplace(layout_, "", budget_); }
  std::unique_ptr<SinkWriter> NewWriter(int worker) override { return files_->NewWriter(worker); }

 protected:
  Location folder_;
  DataLayout layout_;
  MemoryBudget& budget_;
  std::optional<DataFiles> files_;
};

// Files are written in place, and become visible when the folder's log lists them.
class LoggedSink : public FileSink, public SinkAfterSpark {
 public:
  LoggedSink(const WriteSpec& spec, const Settings& settings, MemoryBudget& budget)
      : FileSink(spec, Locate(spec.path, settings.conf), settings, budget),
        log_(folder_),
        recipe_{spec, settings.conf} {
    recipe_.spec.path = folder_.Uri();
    // The log must exist before any file is staged, and must not hide the files that are there.
    if (!log_.Exists()) {
      std::vector<SinkLog::File> existing;
      for (const DataFile& file : folder_->Stat(folder_.path)
                                      ? Listing({spec.path}, {}, settings).All()
                                      : std::vector<DataFile>()) {
        existing.push_back({file.uri, file.size, file.modified_micros / kMicrosPerMilli});
      }
      log_.TryAppend(existing, std::nullopt);
    }
    log_.Update();
  }

  bool Stages() const override { return true; }

  std::optional<SinkRecipe> Recipe() const override { return recipe_; }

  void Inherit(int64_t last_batch) override { inherited_through_ = last_batch; }

  std::optional<int64_t> LastPublishedBatch(const std::string& query_id) override {
    if (const auto batch = Published(query_id, inherited_through_ >= 0)) return batch;
    if (!log_.files().empty()) {
      Log(LogLevel::kWarning, "Another query has written to {}; this one's files are added to its",
          folder_.path);
    }
    return std::nullopt;
  }

  void Publish(const std::optional<BatchKey>& batch,
               const std::vector<std::string>& results) override {
    const std::vector<std::string> lines = ResultLines(results);
    for (; !lines.empty(); log_.Update()) {
      if (batch &&
          Published(batch->query_id, batch->batch_id <= inherited_through_) >= batch->batch_id)
        return;
      std::vector<SinkLog::File> files;
      for (const std::string& line : lines) {
        const auto [size, path] = ParseLine(line);
        RequireStagedFile(folder_ / path);
        files.push_back({(folder_ / path).Uri(), size, SystemClock().Now() / kMicrosPerMilli});
      }
      if (log_.TryAppend(files, batch)) return;
    }
  }

 private:
  std::optional<int64_t> Published(const std::string& query_id, bool counts_sparks) const {
    if (log_.batches().contains(query_id)) return log_.batches().at(query_id);
    return counts_sparks ? log_.LastSparkBatch() : std::nullopt;
  }

  SinkLog log_;
  SinkRecipe recipe_;
  int64_t inherited_through_ = -1;
};

// A host's part of a LoggedSink.
class FileWriters : public FileSink {
 public:
  using FileSink::FileSink;
  bool Stages() const override { return true; }
  void Publish(const std::optional<BatchKey>&, const std::vector<std::string>&) override {
    TAILRACE_CHECK(false);
  }
};

// Files are written to a hidden folder and moved into place.
class MovingSink : public FileSink {
 public:
  MovingSink(const WriteSpec& spec, const Settings& settings, MemoryBudget& budget)
      : FileSink(spec, Locate(spec.path, settings.conf) / (std::string(kStagingPrefix) + NewUuid()),
                 settings, budget),
        overwrites_(spec.save_mode == SaveMode::kOverwrite),
        has_schema_((spec.format == "parquet" || spec.format == "orc") &&
                    spec.partition_by.empty()) {}

  ~MovingSink() override {
    files_.reset();
    if (half_moved_) return;  // The folder may hold the only copy of the old files, or the new.
    try {
      folder_->DeleteFolder(layout_.folder.path);
    } catch (const Error& error) {
      Log(LogLevel::kWarning, "{}", error.what());
    }
  }

  bool Stages() const override { return false; }

  void Publish(const std::optional<BatchKey>&, const std::vector<std::string>& results) override {
    std::vector<std::string> paths;
    for (const std::string& line : ResultLines(results)) paths.push_back(ParseLine(line).second);
    if (paths.empty() && has_schema_) {
      paths.push_back(fmt::format("part-00000-{}-c000{}", NewUuid(), layout_.encoding.extension));
      layout_.encoding.open(folder_->Create((layout_.folder / paths[0]).path))->Close();
    }
    half_moved_ = true;
    // What is overwritten goes only now that its replacement is durable, and is deleted last.
    for (const std::string& name :
         overwrites_ ? folder_->List(folder_.path) : std::vector<std::string>()) {
      if (!name.starts_with(kStagingPrefix))
        folder_->Rename((folder_ / name).path, (layout_.folder / ".old" / name).path);
    }
    for (const std::string& path : paths)
      folder_->Rename((layout_.folder / path).path, (folder_ / path).path);
    half_moved_ = false;
    folder_->Put((folder_ / "_SUCCESS").path, "");
  }

 private:
  static constexpr std::string_view kStagingPrefix = ".staging-";
  bool overwrites_;
  bool has_schema_;
  bool half_moved_ = false;
};

}  // namespace

std::unique_ptr<Sink> OpenFileSink(const WriteSpec& spec, const Settings& settings,
                                   MemoryBudget& budget) {
  const Location folder = Locate(spec.path, settings.conf);
  if (spec.settled) return std::make_unique<FileWriters>(spec, folder, settings, budget);
  if (!spec.output_mode && folder->Stat(folder.path)) {
    if (spec.save_mode == SaveMode::kIgnore) return nullptr;
    if (spec.save_mode == SaveMode::kErrorIfExists) {
      FailAnalysis("PATH_ALREADY_EXISTS",
                   "Path {} already exists. Set mode as \"overwrite\" to overwrite it.",
                   folder.Uri());
    }
  }
  if (folder->Stat((folder / "_delta_log").path)) {
    FailAnalysis("DELTA_INVALID_FORMAT", "{} is a Delta table. Write to it with format(\"delta\").",
                 folder.path);
  }
  // Files that are added beside a log would never be read.
  if (spec.output_mode || (spec.save_mode == SaveMode::kAppend && SinkLog(folder).Exists())) {
    return std::make_unique<LoggedSink>(spec, settings, budget);
  }
  return std::make_unique<MovingSink>(spec, settings, budget);
}

}  // namespace tailrace
