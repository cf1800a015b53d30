#include "delta/log.h"

#include <algorithm>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "base/clock.h"
#include "base/error.h"
#include "delta/checkpoint_file.h"
#include "formats/path_text.h"

namespace tailrace::delta {
namespace {

[[noreturn]] void FailDamaged(const Location& where, std::string_view cause) {
  Fail(ErrorKind::kExecution, "DELTA_LOG_DAMAGED", "Cannot read the Delta log {}: {}.",
       where.Name(), cause);
}

}  // namespace

Location Log::CommitAt(int64_t version) const {
  return folder_ / fmt::format("{:020}.json", version);
}

void Log::AddLines(const Location& file, std::string_view text, Commit& commit) const {
  for (const std::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    if (!commit.Add(line)) FailDamaged(file, "an action is malformed");
  }
}

Commit Log::Parse(int64_t version, std::string_view text) const {
  Commit commit;
  AddLines(CommitAt(version), text, commit);
  return commit;
}

std::optional<Commit> Log::Read(int64_t version) const {
  return folder_->ReadIfExists(CommitAt(version).path).transform([&](const std::string& text) {
    return Parse(version, text);
  });
}

// <version>.json, <version>.checkpoint.parquet, <version>.checkpoint.<part>.<parts>.parquet and
// <version>.checkpoint.<uuid>.json or .parquet.
Log::Listing Log::List() const {
  Listing listing;
  std::map<std::pair<int64_t, size_t>, std::vector<std::string>> in_parts;
  for (std::string& name : folder_->List(folder_.path)) {
    int64_t version = 0;
    if (name.find('.') != 20 || !absl::SimpleAtoi(std::string_view(name).substr(0, 20), &version))
      continue;
    if (std::string_view(name).substr(20) == ".json") {
      listing.commits.push_back(version);
      continue;
    }
    const std::vector<std::string_view> parts = absl::StrSplit(name, '.');
    if (parts[1] == "checkpoint" && (parts.back() == "parquet" || parts.back() == "json")) {
      size_t count = 0;
      if (parts.size() <= 4) listing.checkpoints[version] = {name};
      if (parts.size() == 5 && absl::SimpleAtoi(parts[3], &count))
        in_parts[{version, count}].push_back(name);
    }
    listing.others.emplace(version, std::move(name));
  }
  for (auto& [key, names] : in_parts) {
    if (names.size() == key.second) listing.checkpoints.try_emplace(key.first, std::move(names));
  }
  std::ranges::sort(listing.commits);
  return listing;
}

void Log::LoadCheckpoint(int64_t version, std::vector<std::string> names,
                         Snapshot& snapshot) const {
  Commit all;
  std::ranges::sort(names);
  for (size_t i = 0; i < names.size(); ++i) {
    const Location file = folder_ / names[i];
    if (file.path.ends_with(".json")) {
      AddLines(file, folder_->ReadIfExists(file.path).value_or(""), all);
    } else {
      snapshot.checkpoint_actions +=
          ReadCheckpoint(file, snapshot.keeps_tombstones(),
                         [&](std::string_view action) { AddLines(file, action, all); });
    }
    for (const std::string& path : std::exchange(all.sidecars, {}))
      names.push_back("_sidecars/" + UriDecode(path.substr(path.rfind('/') + 1)));
  }
  snapshot.Apply(version, all);
  snapshot.checkpoint_version = version;
  snapshot.later_actions = 0;
}

Snapshot Log::Load(std::optional<int64_t> version, bool with_tombstones) const {
  const Listing listing = List();
  const int64_t newest =
      std::max(listing.commits.empty() ? -1 : listing.commits.back(),
               listing.checkpoints.empty() ? -1 : listing.checkpoints.rbegin()->first);
  const int64_t wanted = version.value_or(newest);
  Snapshot snapshot(with_tombstones);
  if (auto after = listing.checkpoints.upper_bound(wanted); after != listing.checkpoints.begin()) {
    --after;
    LoadCheckpoint(after->first, after->second, snapshot);
  }
  while (snapshot.version < wanted) {
    const auto commit = wanted > newest ? std::nullopt : Read(snapshot.version + 1);
    if (!commit && version) {
      FailAnalysis("DELTA_VERSION_NOT_FOUND",
                   "The table has no version {}, or no longer has. Its newest is {}.", wanted,
                   newest);
    }
    if (!commit) FailDamaged(folder_, fmt::format("version {} is missing", snapshot.version + 1));
    snapshot.Apply(snapshot.version + 1, *commit);
  }
  return snapshot;
}

std::optional<int64_t> Log::MillisOf(int64_t version) const {
  const auto info = folder_->Stat(CommitAt(version).path);
  if (!info) return std::nullopt;
  return Read(version).value_or(Commit()).own_millis.value_or(info->modified_micros /
                                                              kMicrosPerMilli);
}

size_t Log::CountBefore(const std::vector<int64_t>& versions, int64_t millis) const {
  return std::ranges::partition_point(
             versions, [&](int64_t version) { return MillisOf(version).value_or(0) < millis; }) -
         versions.begin();
}

void Log::Checkpoint(int64_t version) const {
  const Snapshot snapshot = Load(version, true);
  WriteCheckpoint(folder_, snapshot);

  const Definition& table = *snapshot.definition;
  const int64_t oldest = SystemClock().Now() / kMicrosPerMilli -
                         table.RetentionMillis("delta.logRetentionDuration", 30);
  if (!table.properties.GetBool("delta.enableExpiredLogCleanup", true)) return;
  // What goes is before a checkpoint that has itself expired, so every kept version can be read.
  const Listing listing = List();
  const size_t expired = CountBefore(listing.commits, oldest);
  auto base = listing.checkpoints.upper_bound(expired == 0 ? -1 : listing.commits[expired - 1]);
  if (base == listing.checkpoints.begin()) return;
  const int64_t first_kept = (--base)->first;
  for (const int64_t old : listing.commits) {
    if (old < first_kept) folder_->Delete(CommitAt(old).path);
  }
  for (const auto& [old, name] : listing.others) {
    if (old < first_kept) folder_->Delete((folder_ / name).path);
  }
}

}  // namespace tailrace::delta
