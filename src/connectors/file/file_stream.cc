#include "connectors/file/file_stream.h"

#include <algorithm>
#include <deque>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/clock.h"

namespace tailrace {
namespace {

class FileStream : public Stream {
 public:
  FileStream(Listing listing, const FileScan& scan, const Options& options,
             const StreamContext& context)
      : listing_(std::move(listing)),
        scan_(scan),
        seen_(context.seen),
        max_files_(options.GetInt("maxFilesPerTrigger", 1)),
        max_bytes_(options.GetBytes("maxBytesPerTrigger")),
        latest_first_(options.GetBool("latestFirst", false)),
        name_only_(options.GetBool("fileNameOnly", false)),
        // As in Spark, age is ignored where it would lose a backlog that is read newest first.
        max_age_(latest_first_ && (max_files_ || max_bytes_) ? std::nullopt
                                                             : options.GetDuration("maxFileAge")) {
    if (max_files_ && max_bytes_)
      options.FailValue("maxBytesPerTrigger", "no value beside maxFilesPerTrigger");
    for (const Location& folder : listing_.WatchedFolders())
      watches_.push_back(folder->Watch(folder.path, context.wake));
  }

  void FixEnd(const std::optional<std::string>&) override {
    Refill();
    fixed_ = true;
  }

  std::optional<Range> Next(const std::optional<std::string>& start, bool unlimited) override {
    if (!fixed_ && (backlog_.empty() || latest_first_)) Refill();
    if (backlog_.empty()) return std::nullopt;
    const int64_t number = start ? Json::parse(*start).at("logOffset").get<int64_t>() + 1 : 0;
    Range range{fmt::format(R"({{"logOffset":{}}})", number)};
    for (int64_t files = 1, bytes = 0; !backlog_.empty(); ++files, backlog_.pop_front()) {
      bytes += backlog_.front().size;
      if (!unlimited && files > 1 &&
          (files > max_files_.value_or(files) || bytes > max_bytes_.value_or(bytes)))
        break;
      backlog_.front().Write(range.detail);
    }
    return range;
  }

  std::vector<Split> Take(const std::optional<std::string>&, const Range& range,
                          const ScanRequest& request) override {
    std::vector<DataFile> files;
    for (ByteReader in(range.detail); !in.done();)
      seen_.Add(KeyOf(files.emplace_back(DataFile::Read(in)).uri));
    return scan_.Splits(files, request);
  }

  // Polling takes at most a two-hundredth of a core, however many files there are.
  int64_t PollMicros() override {
    return std::clamp(200 * listing_micros_, kMicrosPerSecond / 10, 30 * kMicrosPerSecond);
  }

 private:
  std::string_view KeyOf(std::string_view uri) const {
    return name_only_ ? uri.substr(uri.rfind('/') + 1) : uri;
  }

  void Refill() {
    const int64_t began = SystemClock().Now();
    backlog_.clear();
    listing_.ForEach(
        [&](DataFile file) {
          // A file is read once, so one that may still grow is left for later.
          const Location where = Locate(file.uri, {});
          if (file.size == 0 || where->IsBeingWritten(where.path)) return true;
          file.size = where->Stat(where.path).value_or(FileInfo{.size = file.size}).size;
          newest_ = std::max(newest_, file.modified_micros);
          backlog_.push_back(std::move(file));
          return true;
        },
        [&](const std::string& uri) { return seen_.Contains(KeyOf(uri)); });
    if (max_age_)
      std::erase_if(backlog_, [&](const DataFile& file) {
        return file.modified_micros < newest_ - *max_age_;
      });
    std::ranges::stable_sort(backlog_, {}, &DataFile::modified_micros);
    if (latest_first_) std::ranges::reverse(backlog_);
    listing_micros_ = SystemClock().Now() - began;
  }

  Listing listing_;
  const FileScan& scan_;
  SeenSet& seen_;
  const std::optional<int64_t> max_files_;
  const std::optional<int64_t> max_bytes_;
  const bool latest_first_;
  const bool name_only_;
  const std::optional<int64_t> max_age_;
  std::vector<StorageHandle> watches_;
  std::deque<DataFile> backlog_;
  bool fixed_ = false;
  int64_t newest_ = 0;
  int64_t listing_micros_ = 0;
};

}  // namespace

std::unique_ptr<Stream> OpenFileStream(Listing listing, const FileScan& scan,
                                       const Options& options, StreamContext context) {
  return std::make_unique<FileStream>(std::move(listing), scan, options, context);
}

}  // namespace tailrace
