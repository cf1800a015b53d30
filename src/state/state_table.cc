#include "state/state_table.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "state/cold_store.h"

namespace tailrace {
namespace {

// The three kinds of key in RocksDB, in their sorted order.
constexpr std::string_view kChangedKeys = "c";  // + key: changed in this batch
constexpr std::string_view kRecordKeys = "r";   // + key -> group, expiry, value
constexpr std::string_view kTimerKeys = "t";    // + expiry + key

std::string After(std::string_view prefix) { return {static_cast<char>(prefix[0] + 1)}; }

std::string TimerPrefix(int64_t expiry) {
  std::string prefix(kTimerKeys);
  AppendEncodedLong(expiry, prefix);
  return prefix;
}

void AddColdKey(std::string_view key, ByteRows& keys) {
  keys.tail().append(kRecordKeys);
  keys.Add(key);
}

void PrefetchBlobs(Record* record, const ValueLayout& layout) {
  for (int i = 0; i < layout.blobs; ++i) {
    const Blob& blob = layout.blob(record->value(), i);
    if (blob.empty()) continue;
    __builtin_prefetch(blob.data());
    __builtin_prefetch(blob.data() + blob.size() - 1);
  }
}

void PrefetchRecord(Record* record, const ValueLayout& layout) {
  __builtin_prefetch(record);
  __builtin_prefetch(record->value() + layout.size());
}

// The records are scattered, so a chunk's worth is fetched at once, and must fit in the cache.
void VisitInChunks(std::span<Record* const> records, const ValueLayout& layout,
                   const StateTable::Visitor& visit) {
  const size_t step = layout.blobs > 0 ? kChunkRows / 8 : kChunkRows / 2;
  for (size_t first = 0; first < records.size(); first += step) {
    const auto chunk = records.subspan(first, std::min(step, records.size() - first));
    for (Record* record : chunk) PrefetchRecord(record, layout);
    for (Record* record : chunk) PrefetchBlobs(record, layout);
    visit(chunk);
  }
}

// Sorting by the keys' first bytes settles most comparisons without reading a record.
void SortByKey(std::vector<Record*>& records) {
  struct Item {
    unsigned __int128 head;
    Record* record;
  } __attribute__((packed, aligned(8)));
  if (records.empty()) return;
  std::string_view shared = records[0]->key();
  for (Record* record : records) {
    shared = {shared.begin(), std::ranges::mismatch(shared, record->key()).in1};
  }
  std::vector<Item> items;
  items.reserve(records.size());
  for (Record* record : records) {
    char head[sizeof(Item::head)] = {};
    record->key().copy(head, sizeof(head), shared.size());
    items.push_back({std::byteswap(LoadUnaligned<unsigned __int128>(head)), record});
  }
  std::ranges::sort(items, [](const Item& a, const Item& b) {
    return a.head != b.head ? a.head < b.head : a.record->key() < b.record->key();
  });
  for (size_t i = 0; i < items.size(); ++i) records[i] = items[i].record;
}

}  // namespace

StateTable::StateTable(StateTableOptions options, MemoryBudget& budget)
    : options_(std::move(options)), reservation_(budget), records_(options_.layout) {}

StateTable::~StateTable() = default;

void StateTable::Find(const ByteRows& keys, std::vector<Record*>& records) {
  Thaw(keys);
  records_.Find(keys, records);
}

void StateTable::FindOrAdd(const ByteRows& keys, std::vector<Record*>& records,
                           std::vector<int32_t>& added) {
  Thaw(keys);
  records_.FindOrAdd(keys, records, added);
  for (const int32_t row : added) ListChanged(records[row]);
  size_ += static_cast<int64_t>(added.size());
  for (Record* record : records) PrefetchBlobs(record, layout());
}

Record* StateTable::Find(std::string_view key) {
  if (cold_) {
    ByteRows keys;
    keys.Add(key);
    Thaw(keys);
  }
  return records_.Find(key, HashKey(key));
}

Record* StateTable::Add(std::string_view key, uint8_t group) {
  Record* record = records_.Add(key, HashKey(key));
  record->group = group;
  ListChanged(record);
  ++size_;
  return record;
}

void StateTable::ListChanged(Record* record) {
  record->flags = (record->flags | kChanged) & ~kColdSame;
  changed_[record->group].push_back(record);
  ++changed_count_;
}

void StateTable::SetExpiry(Record* record, int64_t expiry) {
  if (expiry == record->expiry) return;
  MarkChanged(record);
  record->flags |= kRetimed;
  const bool timed = (record->flags & kDue) == 0;
  if (timed) timers_.Remove(record);
  record->expiry = expiry;
  if (timed) timers_.Add(record);
}

Record* StateTable::Load(uint8_t group, const StateEntry& entry, uint8_t flags) {
  Record* record = records_.Add(entry.key, HashKey(entry.key));
  record->group = group;
  record->flags = flags;
  record->expiry = entry.expiry;
  layout().Unpack(entry.value, record->value(), arena());
  timers_.Add(record);
  return record;
}

void StateTable::Restore(uint8_t group, const StateEntry& entry) {
  Load(group, entry, kLogged);
  if (++size_ % 1024 == 0) Relieve();
}

void StateTable::Thaw(const ByteRows& keys) {
  if (!cold_) return;
  std::vector<Record*> records;
  records_.Find(keys, records);
  ByteRows missing;
  for (int64_t row = 0; row < keys.size(); ++row) {
    if (records[row] == nullptr) AddColdKey(keys[row], missing);
  }
  cold_->Get(missing, [&](int64_t row, std::string_view stored) {
    const std::string_view key = missing[row].substr(kRecordKeys.size());
    if (records_.Find(key, HashKey(key)) != nullptr) return;  // The key is repeated in `keys`.
    ByteReader reader(stored);
    const auto group = reader.Fixed<uint8_t>();
    Load(group, {key, reader.Fixed<int64_t>(), reader.rest()}, kLogged | kInCold | kColdSame);
  });
}

int64_t StateTable::memory_bytes() const {
  return records_.bytes() + timers_.bytes() + changed_count_ * static_cast<int64_t>(sizeof(void*));
}

void StateTable::Relieve() {
  const int64_t bytes = memory_bytes();
  // Spilling needs room of its own, to sort the records and to build the file's filter.
  constexpr int64_t kSpillBytesPerRecord = 80;
  const int64_t needed = bytes + records_.size() * kSpillBytesPerRecord;
  // RocksDB's share counts against the budget, but spilling next to nothing would not shrink it.
  const bool fits = reservation_.Resize(needed + cold_bytes_) || needed < cold_bytes_ / 2;
  // A huge key that is in use comes straight back, so moving it after each chunk would cost the
  // square of its size.
  constexpr int64_t kHugeValue = 1 << 20;
  if (cold_ && cold_->largest_value > kHugeValue && bytes < 8 * cold_->largest_value) return;
  if (records_.size() > 0 && (!fits || bytes > options_.cache_bytes)) Spill();
}

// Everything goes at once, as a memtable does: that frees whole pages, and keys in use come back.
void StateTable::Spill() {
  if (!cold_) cold_ = std::make_unique<ColdStore>();
  std::vector<Record*> records = records_.All();
  std::erase_if(records, [](const Record* record) { return (record->flags & kColdSame) != 0; });
  SortByKey(records);
  cold_->PutSorted([&](const ColdStore::Put& put) {
    std::string key;
    std::string value;
    for (Record* record : records) {
      if (!options_.lists_changes || (record->flags & kChanged) == 0) continue;
      put(key.assign(kChangedKeys).append(record->key()), "");
      changes_are_cold_ = true;
    }
    std::vector<std::pair<int64_t, size_t>> timed;
    for (size_t i = 0; i < records.size(); ++i) {
      if (i + 8 < records.size()) __builtin_prefetch(records[i + 8]);
      Record* record = records[i];
      value.assign(BytesOf(record->group)).append(BytesOf(record->expiry));
      layout().Pack(record->value(), value);
      cold_->largest_value = std::max(cold_->largest_value, std::ssize(value));
      put(key.assign(kRecordKeys).append(record->key()), value);
      if (record->expiry != kNever) timed.emplace_back(record->expiry, i);
    }
    std::ranges::sort(timed);
    for (const auto& [expiry, i] : timed) {
      put(TimerPrefix(expiry).append(records[i]->key()), "");
      earliest_cold_expiry_ = std::min(earliest_cold_expiry_, expiry);
    }
  });
  spilled_changes_ += changed_count_;
  WriteChanges();
  records_.Clear(false);
  timers_.Clear();
  cold_bytes_ = cold_->resident_bytes();
  reservation_.Resize(memory_bytes() + cold_bytes_);
}

void StateTable::VisitCold(std::string_view begin, std::string_view end, size_t prefix,
                           const Visitor& visit) {
  ByteRows keys;
  std::vector<Record*> records;
  cold_->ScanKeys(begin, end, [&](const ByteRows& stored) {
    keys.Clear();
    for (int64_t row = 0; row < stored.size(); ++row) keys.Add(stored[row].substr(prefix));
    Find(keys, records);
    std::erase(records, nullptr);
    visit(records);
    Relieve();
  });
}

void StateTable::VisitAll(const Visitor& visit) {
  if (!cold_) return VisitInChunks(records_.All(), layout(), visit);
  Spill();
  VisitCold(kRecordKeys, After(kRecordKeys), kRecordKeys.size(), visit);
}

void StateTable::VisitChanged(const Visitor& visit) {
  if (changes_are_cold_) {
    Spill();
    return VisitCold(kChangedKeys, After(kChangedKeys), kChangedKeys.size(), visit);
  }
  std::vector<Record*> records;
  for (const auto& group : changed_) records.append_range(group);
  std::erase_if(records, [](const Record* record) { return (record->flags & kErased) != 0; });
  VisitInChunks(records, layout(), visit);
}

void StateTable::Expire(int64_t watermark, const Visitor& visit) {
  for (std::vector<Record*> due; !(due = timers_.TakeDue(watermark)).empty();) {
    VisitInChunks(due, layout(), [&](std::span<Record* const> chunk) {
      for (Record* record : chunk) record->flags |= kDue;
      ExpireRecords(chunk, watermark, visit);
    });
  }
  if (earliest_cold_expiry_ > watermark || earliest_cold_expiry_ == kNever) return;
  // Only timers that exist now are read, and those written meanwhile are later than the watermark
  // or belong to records that are still to be read.
  const std::string begin = TimerPrefix(earliest_cold_expiry_);
  const std::string end = watermark == kNever ? After(kTimerKeys) : TimerPrefix(watermark + 1);
  VisitCold(begin, end, begin.size(), [&](std::span<Record* const> timed) {
    std::vector<Record*> due;
    for (Record* record : timed) {
      // A timer is left behind when its record gets another expiry.
      if (record->expiry > watermark || (record->flags & kDue) != 0) continue;
      timers_.Remove(record);
      record->flags |= kDue;
      due.push_back(record);
    }
    if (!due.empty()) ExpireRecords(due, watermark, visit);
  });
  cold_->DeleteRange(begin, end);
  earliest_cold_expiry_ = watermark == kNever ? kNever : watermark + 1;
}

void StateTable::ExpireRecords(std::span<Record* const> due, int64_t watermark,
                               const Visitor& visit) {
  visit(due);
  ByteRows cold_keys;
  for (size_t i = 0; i < due.size(); ++i) {
    if (i + 16 < due.size()) records_.Prefetch(due[i + 16]);
    Record* record = due[i];
    if (record->expiry > watermark) {
      record->flags &= ~kDue;
      timers_.Add(record);
      continue;
    }
    if ((record->flags & kInCold) != 0) AddColdKey(record->key(), cold_keys);
    records_.Unlink(record);
    --size_;
    record->flags |= kErased;
    if ((record->flags & kChanged) == 0) records_.Free(record);
  }
  if (cold_keys.size() > 0) cold_->Delete(cold_keys);
}

void StateTable::WriteChanges() {
  if (changed_count_ == 0) return;
  std::optional<SegmentWriter> writer;
  if (options_.folder) writer.emplace(*options_.folder, false);
  std::string value;
  for (std::vector<Record*>& group : changed_) {
    for (size_t i = 0; i < group.size(); ++i) {
      if (i + 16 < group.size()) PrefetchRecord(group[i + 16], layout());
      if (i + 8 < group.size()) PrefetchBlobs(group[i + 8], layout());
      Record* record = group[i];
      if ((record->flags & kErased) == 0) {
        if (writer) {
          value.clear();
          if (record->value_size > 0) layout().Pack(record->value(), value);
          writer->Add(record->group, {record->key(), record->expiry, value});
        }
        record->flags = (record->flags | kLogged) & ~(kChanged | kRetimed);
        continue;
      }
      // The logged version is dead already, unless it has a later expiry.
      const bool outlives = (record->flags & kLogged) != 0 && (record->flags & kRetimed) != 0;
      if (writer && outlives && records_.Find(record->key(), record->hash) == nullptr) {
        writer->Add(record->group, {record->key(), record->expiry, ""});
      }
      records_.Free(record);
    }
    group.clear();
  }
  changed_count_ = 0;
  if (auto segment = writer ? writer->Finish() : std::nullopt) written_.push_back(*segment);
}

std::vector<Segment> StateTable::Commit() {
  WriteChanges();
  spilled_changes_ = 0;
  if (std::exchange(changes_are_cold_, false))
    cold_->DeleteRange(kChangedKeys, After(kChangedKeys));
  if (records_.size() == 0) records_.Clear(false);
  Relieve();
  return std::exchange(written_, {});
}

}  // namespace tailrace
