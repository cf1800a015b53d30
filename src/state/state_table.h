#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/memory_budget.h"
#include "state/key_groups.h"
#include "state/record_table.h"
#include "state/segment.h"
#include "state/timer_index.h"

namespace tailrace {

class ColdStore;

struct StateTableOptions {
  ValueLayout layout;
  // Where changes are written. A query with no checkpoint has none.
  std::optional<Location> folder;
  // A limit on the records in memory, beside the budget.
  int64_t cache_bytes = kNever;
  // Whether VisitChanged will be called.
  bool lists_changes = false;
};

// One worker's keyed state: records in memory, and in RocksDB once they outgrow the budget. It
// knows what has changed since the last checkpoint and what expires when.
//
// One thread uses it at a time. A Record* is valid until the next Relieve, Visit*, Expire or
// Commit.
class StateTable {
 public:
  using Visitor = std::function<void(std::span<Record* const>)>;

  StateTable(StateTableOptions options, MemoryBudget& budget);
  ~StateTable();

  // As in RecordTable. New records count as changed.
  void Find(const ByteRows& keys, std::vector<Record*>& records);
  void FindOrAdd(const ByteRows& keys, std::vector<Record*>& records, std::vector<int32_t>& added);
  Record* Find(std::string_view key);
  // Adds a new key to a chosen group, so that it stays with the record that refers to it.
  Record* Add(std::string_view key, uint8_t group);

  // Call this for each record whose value is written to.
  void MarkChanged(Record* record) {
    if ((record->flags & kChanged) == 0) ListChanged(record);
  }
  void SetExpiry(Record* record, int64_t expiry);

  // Moves the records to RocksDB if memory is short. Call it between chunks.
  void Relieve();

  // The visitors get at most a chunk of records at a time.
  void VisitAll(const Visitor& visit);
  void VisitChanged(const Visitor& visit);
  // Visits the records that are due, then erases those to which the visitor gave no later expiry.
  void Expire(int64_t watermark, const Visitor& visit);

  // Writes what has changed since the last call, durably.
  std::vector<Segment> Commit();
  // Adds a key from the checkpoint.
  void Restore(uint8_t group, const StateEntry& entry);

  Arena& arena() { return records_.arena(); }
  const ValueLayout& layout() const { return options_.layout; }
  int64_t size() const { return size_; }
  // Records changed since the last Commit. One that spills in between can count twice.
  int64_t changed_count() const { return changed_count_ + spilled_changes_; }
  // No record expires before this.
  int64_t earliest_expiry() const { return std::min(timers_.earliest(), earliest_cold_expiry_); }
  int64_t memory_bytes() const;
  bool spilled() const { return cold_ != nullptr; }

 private:
  enum Flag : uint8_t {
    kChanged = 1,    // Differs from the checkpoint, and is in changed_.
    kLogged = 2,     // The checkpoint has some version of it,
    kRetimed = 4,    // perhaps with another expiry.
    kInCold = 8,     // RocksDB has some version of it,
    kColdSame = 16,  // which is this one.
    kDue = 32,       // Expire has taken it out of the timers.
    kErased = 64,    // Kept only until changed_ is next emptied.
  };

  void ListChanged(Record* record);
  Record* Load(uint8_t group, const StateEntry& entry, uint8_t flags);
  // Brings into memory those of the keys that are only in RocksDB.
  void Thaw(const ByteRows& keys);
  void ExpireRecords(std::span<Record* const> due, int64_t watermark, const Visitor& visit);
  void VisitCold(std::string_view begin, std::string_view end, size_t prefix, const Visitor& visit);
  void WriteChanges();
  void Spill();

  StateTableOptions options_;
  Reservation reservation_;
  RecordTable records_;
  TimerIndex timers_;
  std::array<std::vector<Record*>, kKeyGroups> changed_;
  int64_t changed_count_ = 0;
  int64_t spilled_changes_ = 0;
  std::vector<Segment> written_;
  int64_t size_ = 0;

  std::unique_ptr<ColdStore> cold_;
  int64_t cold_bytes_ = 0;
  int64_t earliest_cold_expiry_ = kNever;
  bool changes_are_cold_ = false;
};

}  // namespace tailrace
