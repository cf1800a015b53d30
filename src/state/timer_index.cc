#include "state/timer_index.h"

#include <algorithm>

namespace tailrace {
namespace {

// A bucket's key is its first time, plus one if it is a narrow one.
constexpr int64_t kWide = 1 << 22;
constexpr int64_t kNarrow = 1 << 16;

bool IsWide(int64_t key) { return key % 2 == 0; }
int64_t WideKey(int64_t time) { return time & -kWide; }
int64_t NarrowKey(int64_t time) { return (time & -kNarrow) + 1; }
bool Holds(int64_t key, int64_t time) { return key == WideKey(time) || key == NarrowKey(time); }

}  // namespace

// Buckets are about four seconds wide, so that rows somewhat out of order share few of them. The
// one that the watermark is in gets split, or each small batch would sift all of it.
TimerIndex::Buckets::iterator TimerIndex::BucketOf(int64_t expiry) {
  if (recent_ != buckets_.end() && Holds(recent_->first, expiry)) return recent_;
  recent_ = buckets_.lower_bound(WideKey(expiry));
  if (recent_ == buckets_.end() || WideKey(recent_->first) != WideKey(expiry)) {
    recent_ = buckets_.try_emplace(recent_, WideKey(expiry));
  } else if (!IsWide(recent_->first)) {
    recent_ = buckets_.try_emplace(NarrowKey(expiry)).first;
  }
  return recent_;
}

void TimerIndex::Add(Record* record) {
  if (record->expiry == kNever) return;
  Bucket& bucket = BucketOf(record->expiry)->second;
  record->timer_slot = static_cast<uint32_t>(bucket.records.size());
  bucket.records.push_back(record);
  bucket.earliest = std::min(bucket.earliest, record->expiry);
  ++slots_;
}

void TimerIndex::Remove(Record* record) {
  if (record->expiry == kNever) return;
  const auto entry = BucketOf(record->expiry);
  Bucket& bucket = entry->second;
  bucket.records[record->timer_slot] = nullptr;
  if (++bucket.removed * 4 > bucket.records.size() * 3) {
    std::vector<Record*> none;
    Sift(entry, kBeforeAll, none);
  }
}

void TimerIndex::Sift(Buckets::iterator entry, int64_t watermark, std::vector<Record*>& due) {
  Bucket& bucket = entry->second;
  const bool all_due =
      entry->first < (IsWide(entry->first) ? WideKey(watermark) : NarrowKey(watermark));
  uint32_t kept = 0;
  bucket.earliest = kNever;
  for (Record* record : bucket.records) {
    if (record == nullptr) continue;
    if (all_due || (watermark != kBeforeAll && record->expiry <= watermark)) {
      due.push_back(record);
    } else {
      bucket.earliest = std::min(bucket.earliest, record->expiry);
      record->timer_slot = kept;
      bucket.records[kept++] = record;
    }
  }
  slots_ -= bucket.records.size() - kept;
  bucket.records.resize(kept);
  bucket.removed = 0;
  if (kept == 0) {
    buckets_.erase(entry);
    recent_ = buckets_.end();
  }
}

std::vector<Record*> TimerIndex::TakeDue(int64_t watermark) {
  std::vector<Record*> due;
  while (watermark != kBeforeAll && due.size() < kChunkRows && !buckets_.empty() &&
         buckets_.begin()->second.earliest <= watermark) {
    const auto first = buckets_.begin();
    if (first->first != WideKey(watermark) || first->second.records.size() < 1024) {
      Sift(first, watermark, due);
      continue;
    }
    const std::vector<Record*> records = std::move(first->second.records);
    slots_ -= records.size();
    buckets_.erase(first);
    recent_ = buckets_.end();
    for (Record* record : records) {
      if (record == nullptr) continue;
      buckets_.try_emplace(NarrowKey(record->expiry));
      Add(record);
    }
  }
  return due;
}

void TimerIndex::Clear() {
  buckets_.clear();
  recent_ = buckets_.end();
  slots_ = 0;
}

int64_t TimerIndex::bytes() const {
  constexpr size_t kBucketBytes = 96;
  return static_cast<int64_t>((slots_ * sizeof(void*) * 3 / 2) + (buckets_.size() * kBucketBytes));
}

}  // namespace tailrace
