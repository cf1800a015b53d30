// `tailrace checkpoint`. It only reads, so the query may be running.
#include <algorithm>
#include <iostream>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "cli/commands.h"
#include "connectors/kafka/offsets.h"
#include "connectors/kafka/staged_records.h"
#include "runtime/checkpoint_damage.h"
#include "runtime/journal_files.h"
#include "runtime/progress.h"
#include "runtime/spark_checkpoint.h"

namespace tailrace::cli {
namespace {

// A checkpoint can come from anywhere, and must not be able to steer the terminal.
void Print(std::string_view label, std::string_view value) {
  std::string text = ValidText(value);
  std::ranges::replace_if(text, [](char letter) { return absl::ascii_iscntrl(letter); }, '?');
  std::cout << fmt::format("{:<17}{}\n", label, text);
}

std::string Count(int64_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

void PrintProgress(std::string_view query_id, int64_t next_batch, bool is_open, int64_t watermark) {
  Print("Query id", query_id);
  Print("Batches finished", std::to_string(next_batch));
  if (is_open) Print("Unfinished", fmt::format("batch {}, which a restart takes up", next_batch));
  if (watermark != 0) Print("Watermark", IsoTime(watermark));
}

void Show(const SparkCheckpoint& spark) {
  Print("Written by", "Spark");
  PrintProgress(spark.query_id, spark.next_batch, spark.open.has_value(), spark.watermark);
  Print("Take-over", spark.has_state ? "not possible, as the query has state"
                                     : "possible, for Kafka, Event Hubs, file and Delta sources");
  const auto offset = [](const auto& batch, size_t scan) {
    return batch && scan < batch->offsets.size() ? batch->offsets[scan] : std::nullopt;
  };
  const auto& newest = spark.open ? spark.open : spark.closed;
  for (size_t scan = 0; newest && scan < newest->offsets.size(); ++scan) {
    Print("Source", fmt::format("number {} in the query", scan));
    Print("  read to", offset(spark.closed, scan).value_or("nothing yet"));
    if (const auto end = offset(spark.open, scan)) Print("  unfinished to", *end);
  }
}

// An id is "source <ordinal> <identity>", or "operator <name> <keys> <values> <ordinal>".
std::vector<std::string> PartsOf(const std::string& id) {
  std::vector<std::string> parts = absl::StrSplit(id, absl::MaxSplits(' ', 2));
  parts.resize(3);
  return parts;
}

std::string Size(const Location& folder, const JournalRecord::State& state) {
  int64_t bytes = 0;
  for (const auto* segments : {&state.base.segments, &state.changes}) {
    for (const Segment& segment : *segments) {
      bytes += segment.bytes
                   ? std::ssize(*segment.bytes)
                   : folder->Stat((folder / "state" / segment.file).path).value_or({}).size;
    }
  }
  return fmt::format(
      "{} in {}", Count(bytes, "byte", "bytes"),
      Count(std::ssize(state.base.segments) + std::ssize(state.changes), "segment", "segments"));
}

void ShowSource(const std::string& id, const JournalRecord& record) {
  const std::string identity = PartsOf(id)[2];
  const auto shown = [&](const std::string& offset) {
    return identity == "kafka" || identity == "eventhubs"
               ? kafka::OffsetsJson(kafka::Progress::Decode(offset).next)
               : offset;
  };
  const Position& position = record.position;
  Print("Source", identity);
  Print("  read to", position.offsets.at(id).transform(shown).value_or("nothing yet"));
  if (position.open && position.open->ranges.contains(id))
    Print("  unfinished to", shown(position.open->ranges.at(id).end_offset));
  if (const auto seen = record.states.find(id); seen != record.states.end())
    Print("  seen", Count(seen->second.base.records, "file", "files"));
}

void Show(const Location& folder, const JournalRecord& record) {
  const Position& position = record.position;
  Print("Written by", position.taken_over_at
                          ? fmt::format("Tailrace, which took over from Spark at batch {}",
                                        *position.taken_over_at)
                          : "Tailrace");
  PrintProgress(position.query_id, position.next_batch, position.open.has_value(),
                position.watermark);
  if (position.held_watermark != 0)
    Print("  waiting", IsoTime(position.held_watermark) + ", until a Delta snapshot is read");
  Print("Starts", std::to_string(NumbersIn(folder / "epochs").size()));
  for (const auto& [key, value] : position.conf) Print("Pinned", key + "=" + value);
  for (const auto& [id, offset] : position.offsets) ShowSource(id, record);
  for (const auto& [id, state] : record.states) {
    if (position.offsets.contains(id)) continue;
    Print("State", PartsOf(id)[1]);
    Print("  keys", std::to_string(state.base.records));
    Print("  stored", Size(folder, state));
  }
  for (const auto& [role, staged] : position.staged)
    Print("Staged", fmt::format("for {}, which a restart publishes if need be", staged.sink));
}

// A running query deletes the records and files that it no longer needs, so a read that fails is
// made again if the journal has moved on. `read` returns what went wrong.
template <typename Read>
std::vector<std::string> AtNewestRecord(const Location& folder, Read read) {
  constexpr int kAttempts = 10;
  std::vector<std::string> problems;
  int64_t tried = -1;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const std::vector<int64_t> numbers = NumbersIn(folder / "journal");
    if (numbers.empty() && IsMarked(folder))
      FailDamagedCheckpoint(folder.path, "its journal is missing");
    if (numbers.empty())
      FailAnalysis("CHECKPOINT_NOT_FOUND", "There is no checkpoint at {}.", folder.Name());
    if (std::exchange(tried, numbers.back()) == numbers.back()) break;
    try {
      problems = read(tried);
    } catch (const Error& error) {
      problems = {error.what()};
    }
    if (problems.empty()) break;
  }
  return problems;
}

// Those that have been sent are deleted, so only the sink can tell whether one is missing.
void ReadStagedRecords(const Location& folder, const Position& position) {
  for (const std::string& name : folder->List(folder.path)) {
    for (const auto& [role, staged] : position.staged) {
      for (const std::string_view result : staged.results) {
        if (result.ends_with(":" + name))
          kafka::ReadStaged(folder, result.substr(result.rfind(' ') + 1), [](const auto&) {});
      }
    }
  }
}

int Report(const std::vector<std::string>& problems) {
  for (const std::string& problem : problems) std::cerr << problem << '\n';
  return problems.empty() ? 0 : 1;
}

}  // namespace

int ShowCheckpoint(const EngineOptions& options, const std::string& path) {
  const Location folder = Locate(path, options.conf);
  if (const auto spark = SparkCheckpoint::Read(folder)) {
    Show(*spark);
    return 0;
  }
  std::optional<JournalRecord> record;
  const auto problems = AtNewestRecord(folder, [&](int64_t newest) {
    record = ReplayJournal(folder, newest);
    return std::vector<std::string>();
  });
  if (record) Show(folder, *record);
  return Report(problems);
}

int VerifyCheckpoint(const EngineOptions& options, const std::string& path) {
  const Location folder = Locate(path, options.conf);
  if (SparkCheckpoint::Read(folder)) {
    std::cout << "This is Spark's own checkpoint. Its query id and newest offsets are whole.\n";
    return 0;
  }
  const auto problems = AtNewestRecord(folder, [&](int64_t newest) {
    std::vector<std::string> found = FindDamage(folder, newest);
    if (found.empty()) ReadStagedRecords(folder / "staged", ReadRecord(folder, newest).position);
    return found;
  });
  if (problems.empty()) std::cout << "The checkpoint is whole.\n";
  return Report(problems);
}

}  // namespace tailrace::cli
