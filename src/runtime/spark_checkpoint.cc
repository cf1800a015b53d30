#include "runtime/spark_checkpoint.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "plan/takeover.h"
#include "runtime/journal_files.h"
#include "types/size_limits.h"

namespace tailrace {
namespace {

// A file of Spark's logs: a version, a line of JSON that may be empty or missing, and more lines.
struct Entry {
  Entry(const Location& file, const std::string& text, std::string_view known_version)
      : path(file.path), lines(absl::StrSplit(text, '\n')) {
    if (!lines[0].starts_with('v')) FailDamagedCheckpoint(path, "it does not start with a version");
    if (lines[0] > known_version) {
      FailTakeover("{} is in a later format than Spark 4.1's, which Tailrace cannot read.", path);
    }
    lines.resize(std::max<size_t>(lines.size(), 2));
    facts = Json::parse(WithinJsonLimits(lines[1].empty() ? "{}" : lines[1]), nullptr, false);
    if (!facts.is_object()) FailDamagedCheckpoint(path, "its second line is not a JSON object");
  }

  int64_t Time(const char* key) const {
    const auto millis = facts.find(key);
    if (millis == facts.end()) return 0;
    if (!millis->is_number_unsigned() || millis->get<uint64_t>() > INT64_MAX / kMicrosPerMilli)
      FailDamagedCheckpoint(path, fmt::format("its {} is not a time", key));
    return millis->get<int64_t>() * kMicrosPerMilli;
  }

  std::string path;
  std::vector<std::string> lines;
  Json facts;
};

Location EntryAt(const Location& checkpoint, const char* log, int64_t batch) {
  return checkpoint / log / std::to_string(batch);
}

std::optional<std::string> TextOf(const Location& file) { return file->ReadIfExists(file.path); }

SparkCheckpoint::Batch ReadBatch(const Location& checkpoint, int64_t batch) {
  const Location file = EntryAt(checkpoint, "offsets", batch);
  const Entry entry(file, TextOf(file).value_or(""), "v1");
  SparkCheckpoint::Batch read{entry.Time("batchTimestampMs"), entry.Time("batchWatermarkMs")};
  for (const std::string& line : std::span(entry.lines).subspan(2)) {
    if (!line.empty()) read.offsets.push_back(line == "-" ? std::nullopt : std::optional(line));
  }
  if (read.offsets.empty()) FailDamagedCheckpoint(file.path, "it has no offsets");
  return read;
}

std::string ReadQueryId(const Location& checkpoint) {
  const Location file = checkpoint / kMarkerName;
  const Json json = Json::parse(WithinJsonLimits(TextOf(file).value_or("")), nullptr, false);
  // The id becomes part of the names of files.
  const auto is_plain = [](char letter) { return absl::ascii_isxdigit(letter) || letter == '-'; };
  const std::string id =
      json.contains("id") && json["id"].is_string() ? json["id"].get<std::string>() : "";
  if (id.empty() || !std::ranges::all_of(id, is_plain))
    FailDamagedCheckpoint(file.path, "the query's id is missing");
  return id;
}

}  // namespace

std::optional<SparkCheckpoint> SparkCheckpoint::Read(const Location& folder) {
  if (IsMarked(folder)) return std::nullopt;
  std::vector<int64_t> batches = NumbersIn(folder / "offsets");
  if ((batches.empty() && !folder->Stat((folder / kMarkerName).path)) ||
      !NumbersIn(folder / "journal").empty())
    return std::nullopt;
  // A take-over was cut short.
  if (!batches.empty() && TextOf(EntryAt(folder, "offsets", batches.back())) == kMarker)
    batches.pop_back();

  SparkCheckpoint spark{folder, ReadQueryId(folder), !NumbersIn(folder / "state").empty()};
  if (batches.empty()) {
    if (!NumbersIn(folder / "commits").empty())
      FailDamagedCheckpoint(folder.path, "it has commits, but no offsets");
    return spark;
  }
  const int64_t newest = batches.back();
  const Batch batch = ReadBatch(folder, newest);
  const Location commit = EntryAt(folder, "commits", newest);
  if (const auto text = TextOf(commit)) {
    spark.next_batch = newest + 1;
    spark.closed = batch;
    spark.watermark =
        std::max(batch.watermark, Entry(commit, *text, "v2").Time("nextBatchWatermarkMs"));
    return spark;
  }
  spark.next_batch = newest;
  spark.open = batch;
  spark.watermark = batch.watermark;
  if (newest == 0) return spark;
  if (batches.size() < 2)
    FailDamagedCheckpoint(EntryAt(folder, "offsets", newest - 1).path, "this entry is missing");
  // With async progress tracking the numbers have gaps.
  spark.closed = ReadBatch(folder, batches.end()[-2]);
  return spark;
}

void SparkCheckpoint::ShutOutSpark() const {
  const Location next = EntryAt(folder, "offsets", next_batch + (open ? 1 : 0));
  if (!next->PutIfAbsent(next.path, kMarker) && TextOf(next) != kMarker) {
    Fail(ErrorKind::kExecution, "CONCURRENT_STREAM_LOG_UPDATE",
         "Spark is still running the query of the checkpoint {}. Stop it first.", folder.path);
  }
}

}  // namespace tailrace
