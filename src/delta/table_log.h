#pragma once

#include <optional>
#include <string>
#include <vector>

#include "delta/snapshot.h"
#include "storage/storage.h"

namespace tailrace::delta {

// A table's _delta_log, and the snapshot that it has read so far. One thread uses it at a time.
class TableLog {
 public:
  // Reads the newest version, or the given one. The table need not exist.
  explicit TableLog(const Location& table, std::optional<int64_t> version = std::nullopt);

  const Snapshot& snapshot() const { return snapshot_; }
  // Reads the commits that are new.
  void Update();
  // Adds the version after the snapshot's. Returns false if another writer has added it first.
  bool TryCommit(const std::vector<std::string>& actions);

 private:
  Location CommitAt(int64_t version) const;
  void Load(std::optional<int64_t> version);
  bool ApplyNext();
  void CheckpointIfDue();

  Location folder_;
  Snapshot snapshot_;
  int64_t checkpoint_version_ = 0;
};

}  // namespace tailrace::delta
