#include "delta/table_log.h"

#include <algorithm>
#include <map>

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/log.h"
#include "delta/checkpoint_file.h"

namespace tailrace::delta {
namespace {

[[noreturn]] void FailDamaged(const Location& where, std::string_view cause) {
  Fail(ErrorKind::kExecution, "DELTA_LOG_DAMAGED", "Cannot read the Delta log {}: {}.", where.path,
       cause);
}

void Apply(const Location& file, const std::string& action, Snapshot& snapshot) {
  try {
    snapshot.Apply(action);
  } catch (const Json::exception& error) {
    FailDamaged(file, error.what());
  }
}

}  // namespace

TableLog::TableLog(const Location& table, std::optional<int64_t> version)
    : folder_(table / "_delta_log") {
  Load(version);
}

Location TableLog::CommitAt(int64_t version) const {
  return folder_ / fmt::format("{:020}.json", version);
}

void TableLog::Load(std::optional<int64_t> version) {
  int64_t newest = -1;
  // By version and number of parts.
  std::map<std::pair<int64_t, size_t>, std::vector<std::string>, std::greater<>> checkpoints;
  for (const std::string& name : folder_->List(folder_.path)) {
    const std::vector<std::string_view> parts = absl::StrSplit(name, '.');
    int64_t number = 0;
    if (parts.size() < 2 || parts[0].size() != 20 || !absl::SimpleAtoi(parts[0], &number)) continue;
    if (parts.size() == 2 && parts[1] == "json") newest = std::max(newest, number);
    if (parts[1] != "checkpoint" || number > version.value_or(number)) continue;
    if (parts.size() == 4) Refuse("the Delta table feature `v2Checkpoint`");
    size_t count = 1;
    if (parts.back() == "parquet" && (parts.size() == 3 || absl::SimpleAtoi(parts[3], &count))) {
      checkpoints[{number, count}].push_back(name);
    }
  }

  snapshot_ = {};
  const auto whole = std::ranges::find_if(
      checkpoints, [](const auto& entry) { return entry.second.size() == entry.first.second; });
  if (whole != checkpoints.end()) {
    for (const std::string& name : whole->second) {
      ReadCheckpoint(folder_ / name,
                     [&](const std::string& action) { Apply(folder_ / name, action, snapshot_); });
    }
    snapshot_.version = checkpoint_version_ = whole->first.first;
  }
  while (snapshot_.version < version.value_or(newest) && ApplyNext()) {
  }
  if (version && snapshot_.version != version) {
    FailAnalysis("DELTA_VERSION_NOT_FOUND", "The table has no version {}. Its newest is {}.",
                 *version, newest);
  }
  if (snapshot_.version < version.value_or(newest)) {
    FailDamaged(folder_, fmt::format("version {} is missing", snapshot_.version + 1));
  }
  if (snapshot_.exists() && (snapshot_.protocol.empty() || snapshot_.metadata.empty())) {
    FailDamaged(folder_, "it has no protocol or no metadata");
  }
}

bool TableLog::ApplyNext() {
  const Location commit = CommitAt(snapshot_.version + 1);
  const auto text = folder_->ReadIfExists(commit.path);
  if (!text) return false;
  for (const std::string_view line : absl::StrSplit(*text, '\n', absl::SkipWhitespace())) {
    Apply(commit, std::string(line), snapshot_);
  }
  ++snapshot_.version;
  return true;
}

void TableLog::Update() {
  // If our version has been cleaned up, the next being absent would not mean that it is free.
  if (!snapshot_.exists() || !folder_->Stat(CommitAt(snapshot_.version).path))
    return Load(std::nullopt);
  while (ApplyNext()) {
  }
}

bool TableLog::TryCommit(const std::vector<std::string>& actions) {
  if (!folder_->PutIfAbsent(CommitAt(snapshot_.version + 1).path,
                            absl::StrJoin(actions, "\n") + "\n")) {
    return false;
  }
  for (const std::string& action : actions) snapshot_.Apply(action);
  ++snapshot_.version;
  CheckpointIfDue();
  return true;
}

// A checkpoint costs as much as the table has actions, so they grow further apart with it.
void TableLog::CheckpointIfDue() {
  const int64_t actions = std::ssize(snapshot_.files) + std::ssize(snapshot_.tombstones);
  if (snapshot_.version - checkpoint_version_ < std::max<int64_t>(10, actions / 20)) return;
  checkpoint_version_ = snapshot_.version;
  try {
    WriteCheckpoint(folder_, snapshot_);
  } catch (const Error& error) {
    // The commit stands without it.
    Log(LogLevel::kWarning, "Could not checkpoint {}: {}", folder_.path, error.what());
  }
}

}  // namespace tailrace::delta
