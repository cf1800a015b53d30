#include "state/record_table.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/short_bytes.h"
#include "state/key_groups.h"

namespace tailrace {

RecordTable::RecordTable(ValueLayout layout) : layout_(layout) {
  if (layout.size() > std::numeric_limits<uint16_t>::max()) {
    Refuse("so many aggregate functions in one aggregation (their state is over 64 KiB a group)");
  }
  Clear(false);
}

[[gnu::always_inline]] inline RecordTable::Slot& RecordTable::Probe(std::string_view key,
                                                                    uint32_t hash) {
  for (size_t index = hash & mask_;; index = (index + 1) & mask_) {
    Slot& slot = slots_[index];
    if (slot.record == nullptr || (slot.hash == hash && SameBytes(slot.record->key(), key)))
      return slot;
  }
}

// A lookup misses the cache twice, at the slot and at the record. Both are fetched some rows ahead.
template <typename Visit>
void RecordTable::ProbeAll(const ByteRows& keys, Visit visit) {
  constexpr int64_t kAhead = 12;
  const std::vector<uint64_t> hashes = HashKeys(keys);
  const int64_t rows = keys.size();
  for (int64_t row = 0; row < rows; ++row) {
    if (row + 2 * kAhead < rows) __builtin_prefetch(&slots_[hashes[row + 2 * kAhead] & mask_]);
    if (row + kAhead < rows) {
      const auto hash = static_cast<uint32_t>(hashes[row + kAhead]);
      const Slot& home = slots_[hash & mask_];
      const Slot& likely = home.hash == hash ? home : slots_[(hash + 1) & mask_];
      if (likely.hash == hash) {
        __builtin_prefetch(likely.record);
        __builtin_prefetch(likely.record->value() + layout_.size() + 8);
      }
    }
    visit(row, hashes[row], Probe(keys[row], static_cast<uint32_t>(hashes[row])));
  }
}

void RecordTable::Find(const ByteRows& keys, std::vector<Record*>& records) {
  records.resize(keys.size());
  ProbeAll(keys, [&](int64_t row, uint64_t, Slot& slot) { records[row] = slot.record; });
}

void RecordTable::FindOrAdd(const ByteRows& keys, std::vector<Record*>& records,
                            std::vector<int32_t>& added) {
  Reserve(keys.size());
  records.resize(keys.size());
  added.clear();
  ProbeAll(keys, [&](int64_t row, uint64_t hash, Slot& slot) {
    if (slot.record == nullptr) {
      Fill(slot, keys[row], hash);
      added.push_back(static_cast<int32_t>(row));
    }
    records[row] = slot.record;
  });
}

Record* RecordTable::Find(std::string_view key, uint64_t hash) {
  return Probe(key, static_cast<uint32_t>(hash)).record;
}

Record* RecordTable::Add(std::string_view key, uint64_t hash) {
  Reserve(1);
  return Fill(Probe(key, static_cast<uint32_t>(hash)), key, hash);
}

Record* RecordTable::Fill(Slot& slot, std::string_view key, uint64_t hash) {
  const int value_size = layout_.size();
  auto* record = new (arena_.Allocate(sizeof(Record) + value_size + key.size()))
      Record{.expiry = kNever,
             .group = GroupOf(hash),
             .value_size = static_cast<uint16_t>(value_size),
             .key_size = static_cast<uint32_t>(key.size()),
             .hash = static_cast<uint32_t>(hash)};
  for (int at = 0; at < value_size; at += 8) std::memset(record->value() + at, 0, 8);
  CopyBytes(key, record->value() + value_size);
  slot = {record, record->hash};
  ++size_;
  return record;
}

void RecordTable::Reserve(int64_t more) {
  const size_t needed = static_cast<size_t>(size_ + more) * 8 / 5;
  if (needed < slots_.size()) return;
  const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(std::bit_ceil(needed + 1)));
  mask_ = slots_.size() - 1;
  for (const Slot& slot : old) {
    if (slot.record == nullptr) continue;
    size_t index = slot.hash & mask_;
    while (slots_[index].record != nullptr) index = (index + 1) & mask_;
    slots_[index] = slot;
  }
}

void RecordTable::Unlink(Record* record) {
  size_t hole = record->hash & mask_;
  while (slots_[hole].record != record) hole = (hole + 1) & mask_;
  // Later slots of the run move back into the hole, unless that would put them before their home.
  for (size_t next = (hole + 1) & mask_; slots_[next].record != nullptr;
       next = (next + 1) & mask_) {
    if (((next - slots_[next].hash) & mask_) < ((next - hole) & mask_)) continue;
    slots_[hole] = slots_[next];
    hole = next;
  }
  slots_[hole] = {};
  --size_;
}

void RecordTable::Free(Record* record) {
  layout_.Release(record->value(), arena_);
  arena_.Free(reinterpret_cast<char*>(record),
              sizeof(Record) + record->value_size + record->key_size);
}

void RecordTable::Clear(bool reuse) {
  arena_.Clear();
  if (reuse) {
    std::ranges::fill(slots_, Slot{});
  } else {
    slots_ = std::vector<Slot>(16);
  }
  mask_ = slots_.size() - 1;
  size_ = 0;
}

std::vector<Record*> RecordTable::All() const {
  std::vector<Record*> records;
  records.reserve(size_);
  for (const Slot& slot : slots_) {
    if (Record* record = slot.record) records.push_back(record);
  }
  return records;
}

}  // namespace tailrace
