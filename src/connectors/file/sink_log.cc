#include "connectors/file/sink_log.h"

#include <algorithm>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "formats/path_text.h"
#include "types/size_limits.h"

namespace tailrace {
namespace {

constexpr std::string_view kVersionLine = "v1";

[[noreturn]] void FailDamaged(const Location& log, std::string_view cause) {
  Fail(ErrorKind::kExecution, "FILE_SINK_LOG_DAMAGED", "Cannot read the file sink's log {}: {}.",
       log.path, cause);
}

}  // namespace

Location SinkLog::EntryAt(int64_t number, bool compact) const {
  return folder_ / (std::to_string(number) + (compact ? ".compact" : ""));
}

void SinkLog::Update() {
  // No listing is needed while the next entry is a plain one, or is absent with no gap in its
  // place.
  const auto next_is_compact = [&] { return (next_ + 1) % CompactInterval() == 0; };
  while (next_ > 0 && !next_is_compact() && ReadNext(false)) {
  }
  const bool last_is_compact = !compacts_.empty() && compacts_.back() == next_ - 1;
  if (next_ > 0 && !next_is_compact() && folder_->Stat(EntryAt(next_ - 1, last_is_compact).path))
    return;

  // A compact file can be deleted between the listing and the read.
  for (int attempt = 0; attempt < 5; ++attempt) {
    int64_t newest = -1;
    compacts_.clear();
    for (const std::string& name : folder_->List(folder_.path)) {
      std::string_view digits = name;
      const bool compact = absl::ConsumeSuffix(&digits, ".compact");
      if (int64_t number = 0; absl::SimpleAtoi(digits, &number)) {
        newest = std::max(newest, number);
        if (compact) compacts_.push_back(number);
      }
    }
    std::ranges::sort(compacts_);
    if (!compacts_.empty() && compacts_.back() >= next_) {
      const int64_t before = std::exchange(next_, compacts_.back());
      if (!ReadNext(true)) next_ = before;
    }
    while (ReadNext(false)) {
    }
    if (next_ > newest) return;
  }
  FailDamaged(folder_, "entry " + std::to_string(next_) + " is missing");
}

bool SinkLog::ReadNext(bool compact) {
  const auto text = folder_->ReadIfExists(EntryAt(next_, compact).path);
  if (!text) return false;
  if (!text->starts_with(kVersionLine))
    FailDamaged(EntryAt(next_, compact), "its version is not v1");
  if (compact) {
    lines_.clear();
    files_.clear();
  }
  Apply(std::string_view(*text).substr(kVersionLine.size()));
  return true;
}

void SinkLog::Apply(std::string_view text) {
  for (const std::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    try {
      const Json entry = Json::parse(WithinJsonLimits(line));
      files_.push_back({UriDecode(entry.at("path").get<std::string>()), entry.at("size"),
                        entry.at("modificationTime")});
      if (entry.contains("queryId")) batches_[entry["queryId"]] = entry.at("batchId");
    } catch (const Json::exception& error) {
      FailDamaged(folder_, error.what());
    }
    lines_.append("\n").append(line);
  }
  ++next_;
}

std::optional<int64_t> SinkLog::LastSparkBatch() const {
  return files_.empty() || !batches_.empty() ? std::nullopt : std::optional(next_ - 1);
}

// Spark takes the interval from the two newest compact files.
int64_t SinkLog::CompactInterval() const {
  if (compacts_.size() >= 2) return compacts_.back() - compacts_[compacts_.size() - 2];
  return compacts_.empty() ? 10 : compacts_[0] + 1;
}

bool SinkLog::TryAppend(const std::vector<File>& files, const std::optional<BatchKey>& batch) {
  std::string lines;
  for (const File& file : files) {
    Json entry = {{"path", UriEncode(file.uri)},
                  {"size", file.size},
                  {"isDir", false},
                  {"modificationTime", file.modified_millis},
                  {"blockReplication", 1},
                  {"blockSize", 32 << 20},
                  {"action", "add"}};
    if (batch) entry.update({{"queryId", batch->query_id}, {"batchId", batch->batch_id}});
    lines.append("\n").append(ToText(entry));
  }
  const bool compact = (next_ + 1) % CompactInterval() == 0;
  if (folder_->Stat(EntryAt(next_, !compact).path) ||
      !folder_->PutIfAbsent(
          EntryAt(next_, compact).path,
          std::string(kVersionLine).append(compact ? lines_ : "").append(lines))) {
    return false;
  }
  if (compact) compacts_.push_back(next_);
  Apply(lines);
  if (compact) ThinCompacts();
  return true;
}

// A compact file repeats the whole log, so a fixed interval would make a long stream quadratic.
// Dropping the one before the newest doubles the interval, for Spark's readers too.
void SinkLog::ThinCompacts() {
  const auto drop = [&](std::vector<int64_t>::iterator compact) {
    folder_->Delete(EntryAt(*compact, true).path);
    compacts_.erase(compact);
  };
  const int64_t interval = CompactInterval();
  if (next_ >= 16 * interval && next_ % (2 * interval) == 0 && compacts_.size() >= 3 &&
      compacts_.end()[-3] == compacts_.back() - 2 * interval) {
    drop(compacts_.end() - 2);
  }
  while (compacts_.size() > 3) drop(compacts_.begin());
}

}  // namespace tailrace
