#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "delta/actions.h"
#include "delta/log.h"

namespace tailrace::delta {

// A change to a table, and what it relied on.
struct Transaction {
  Operation operation;
  int64_t read_version = -1;
  DefinitionPtr read_definition;  // Null if there was no table.
  DefinitionPtr definition;       // What the table has afterwards.
  std::vector<std::string> adds;
  std::vector<FilePtr> removes;  // They must still be live.
  bool removes_all = false;
  bool data_change = true;
  // The commits since `read_version` that it cannot follow, beside those that change the
  // definition.
  enum class Conflicts : uint8_t { kNone, kRewrites, kAnyChange } conflicts = Conflicts::kNone;
  // If the application has reached this version, the transaction has been committed before.
  std::optional<std::pair<std::string, int64_t>> once;
};

// One table, shared by everything in the process that reads or writes it. Other processes are kept
// in step by the log alone. Thread-safe.
class Table {
 public:
  static std::shared_ptr<Table> Open(const Location& folder);
  explicit Table(const Location& folder) : folder_(folder), log_(folder) {}

  const Location& folder() const { return folder_; }
  const Log& log() const { return log_; }

  struct Version {
    int64_t number = -1;
    DefinitionPtr definition;  // Null if there is no table.
    std::vector<FilePtr> files;
  };
  // Each of these first reads the commits that are new.
  Version Newest(bool with_files);
  // Fails if there is no table.
  Version Existing(bool with_files);
  std::optional<int64_t> ApplicationVersion(const std::string& application);
  enum class Outcome : uint8_t { kCommitted, kDoneBefore, kConflict };
  Outcome Commit(const Transaction& transaction);
  [[noreturn]] void FailConflict() const;

  // Whether enough has been committed, since this last said so, to look for work in the background.
  bool TakeDueReview(int64_t least_files);
  // The version to checkpoint, if it is time to. It is given out once.
  std::optional<int64_t> TakeDueCheckpoint();

  // Held while rows are rewritten, and by a compaction as it commits, so that neither undoes the
  // other's work.
  std::mutex rewriting;

  // While this lives, VACUUM keeps the files that were written or removed since that time.
  using Pin = std::shared_ptr<std::atomic<int64_t>>;
  Pin PinSince(int64_t millis);
  Pin PinFromNow();
  int64_t OldestPin();

  // While the handle lives, `changed` is called after each commit of this process.
  [[nodiscard]] StorageHandle Subscribe(std::function<void()> changed);

 private:
  void Update();
  void Verify();
  bool IsCheckpointDue() const;
  bool Conflicts(const Transaction& transaction) const;
  std::string TextOf(const Transaction& transaction) const;
  void Adopt(std::string text);

  const Location folder_;
  const Log log_;
  std::mutex mutex_;
  Snapshot snapshot_;
  std::string last_commit_;
  int64_t unreviewed_ = INT32_MAX;  // Files and commits.

  std::mutex users_mutex_;
  std::vector<std::weak_ptr<std::atomic<int64_t>>> pins_;
  std::list<std::function<void()>> subscribers_;
};
using TablePtr = std::shared_ptr<Table>;

}  // namespace tailrace::delta
