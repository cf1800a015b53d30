#pragma once

#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "base/arena.h"
#include "types/row_codec.h"

namespace tailrace {

// Times are microseconds since the epoch.
inline constexpr int64_t kNever = std::numeric_limits<int64_t>::max();
inline constexpr int64_t kBeforeAll = std::numeric_limits<int64_t>::min();

// One key and its value, which follow this header in memory. It never moves.
struct Record {
  // The record goes once the watermark reaches this. Only StateTable sets it and the three below.
  int64_t expiry;
  uint32_t timer_slot;
  uint8_t group;
  uint8_t flags;

  uint16_t value_size;
  uint32_t key_size;
  uint32_t hash;

  char* value() { return reinterpret_cast<char*>(this + 1); }
  std::string_view key() { return {value() + value_size, key_size}; }
};

// A hash table of records, all in memory. One thread uses it at a time.
class RecordTable {
 public:
  explicit RecordTable(ValueLayout layout);

  // Sets `records` to each key's record, or to null if it has none.
  void Find(const ByteRows& keys, std::vector<Record*>& records);
  // Likewise, but makes the missing records, with zeroed values, and lists the rows that did so.
  void FindOrAdd(const ByteRows& keys, std::vector<Record*>& records, std::vector<int32_t>& added);
  Record* Find(std::string_view key, uint64_t hash);
  // The key must be new.
  Record* Add(std::string_view key, uint64_t hash);

  // Takes a record out of the table. It can still be read until Free.
  void Unlink(Record* record);
  void Free(Record* record);
  // Keeps the index's size if `reuse`.
  void Clear(bool reuse);

  std::vector<Record*> All() const;
  // Starts loading the part of the index that Unlink will need.
  void Prefetch(const Record* record) const { __builtin_prefetch(&slots_[record->hash & mask_]); }

  int64_t size() const { return size_; }
  int64_t bytes() const {
    return arena_.bytes() + static_cast<int64_t>(slots_.size() * sizeof(Slot));
  }
  Arena& arena() { return arena_; }
  const ValueLayout& layout() const { return layout_; }

 private:
  // With the hash here, growing the index and erasing from it read no record.
  struct __attribute__((packed)) Slot {
    Record* record;
    uint32_t hash;
  };

  // The key's slot, or the empty one where it belongs.
  Slot& Probe(std::string_view key, uint32_t hash);
  template <typename Visit>
  void ProbeAll(const ByteRows& keys, Visit visit);
  Record* Fill(Slot& slot, std::string_view key, uint64_t hash);
  void Reserve(int64_t more);

  ValueLayout layout_;
  Arena arena_;
  std::vector<Slot> slots_;  // Open addressing with linear probing.
  size_t mask_ = 0;
  int64_t size_ = 0;
};

}  // namespace tailrace
