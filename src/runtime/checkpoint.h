#pragma once

#include <functional>
#include <future>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/journal.h"
#include "runtime/journal_record.h"

namespace tailrace {

// What a query has made durable: its position and the segments of each state. It keeps recovery
// time and disk use bounded by compacting in the background. One thread uses it at a time, and not
// again after a failure.
class Checkpoint {
 public:
  // Claims the checkpoint and reads it. With no location, nothing is kept.
  explicit Checkpoint(const std::optional<Location>& location);

  // Changes become durable at the next Write.
  Position position;

  const std::optional<Location>& state_folder() const { return state_folder_; }
  std::vector<std::string> StateIds() const;
  const SavedState* FindState(const std::string& id) const;
  // Takes the result of KeyedState::Commit.
  void AddChanges(const std::string& id, SavedState changes);

  // Appends one record. On return it is durable, and this writer was still the owner after that.
  void Write() { NextRecord()(); }
  // The same in two steps. Another thread may run the results, in order, until one fails.
  std::function<void()> NextRecord();
  // Fails if another writer has taken over.
  void Confirm() const;
  // For a clean stop: finishes the background work, so that short runs also stay compact.
  void Close();

 private:
  struct State {
    SavedState saved;
    size_t base = 0;     // Segments before this are the base.
    size_t written = 0;  // Segments before this are in the journal.
  };
  struct Compacted {
    int64_t through;  // The last record that it covers.
    // For each state: how many of its segments to replace, and with what.
    std::map<std::string, std::pair<size_t, std::vector<Segment>>> states;
  };

  void Load(int64_t newest);
  std::string Encode();
  bool TryAppend(int64_t number, std::string_view payload);
  void StartCompactionIfDue();
  // Returns the files that the compaction made needless.
  std::vector<std::string> Adopt(const Compacted& compacted);
  void StartSweep(std::vector<int64_t> records, std::vector<std::string> files);

  std::optional<Journal> journal_;
  std::optional<Location> state_folder_;
  std::map<std::string, State> states_;
  int64_t next_record_ = 0;
  int64_t replay_from_ = 0;
  std::future<Compacted> compaction_;
  std::future<void> sweep_;
};

}  // namespace tailrace
