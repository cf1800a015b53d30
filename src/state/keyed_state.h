#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/share.h"
#include "base/thread_pool.h"
#include "state/state_table.h"

namespace tailrace {

// What a checkpoint keeps of one keyed state.
struct SavedState {
  std::vector<Segment> segments;
  int64_t evicted_through = kBeforeAll;
  int64_t records = 0;
  int64_t tally = 0;

  // Adds another host's part of the same state.
  void Add(const SavedState& other);
  // Fails unless this many records were found in the folder.
  void RequireRecords(int64_t found, const Location& folder) const;
};

// One operator's or source's state: a table for each worker. On a cluster, each host has a share
// of the key groups.
class KeyedState {
 public:
  KeyedState(const StateTableOptions& options, int workers, MemoryBudget& budget, Share share = {});

  StateTable& table(int worker) { return *tables_[worker]; }
  // The table that holds a key.
  StateTable& OwnerTable(std::string_view key);
  // One host is the keeper of what has no key.
  bool IsKeeper() const { return TableOf(GroupOf(HashKey(""))).has_value(); }

  // Records that every table is about to expire its records up to `watermark`, and returns how far
  // they should: eviction never goes back, or a dead entry in the checkpoint would come to life.
  int64_t AdvanceEviction(int64_t watermark);

  // A number that the owner keeps with its state, such as a count of rows. Every host starts
  // from the saved one, and the next saved one has the changes of them all.
  std::atomic<int64_t>& tally() { return tally_; }
  // This host's part of that sum.
  int64_t own_tally() const { return tally_ - others_tally_; }

  void Restore(const SavedState& saved, ThreadPool& pool);
  // Writes the changes since the last call. The result lists only their segments.
  SavedState Commit(ThreadPool& pool);

  // No record expires before this.
  int64_t EarliestExpiry() const;
  int64_t records() const;
  int64_t memory_bytes() const;
  bool spilled() const;

 private:
  // Absent if another host owns the group.
  std::optional<int> TableOf(int group) const;

  Share share_;
  std::optional<Location> folder_;
  std::vector<std::unique_ptr<StateTable>> tables_;
  int64_t evicted_through_ = kBeforeAll;
  std::atomic<int64_t> tally_ = 0;
  int64_t others_tally_ = 0;
};

}  // namespace tailrace
