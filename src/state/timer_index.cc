#include "state/timer_index.h"

#include <algorithm>

namespace tailrace {
namespace {

constexpr int kBucketBits = 18;

}  // namespace

TimerIndex::Buckets::iterator TimerIndex::BucketOf(int64_t expiry) {
  const int64_t number = expiry >> kBucketBits;
  if (recent_ == buckets_.end() || recent_->first != number) {
    recent_ = buckets_.try_emplace(number).first;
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
  const bool all_due = entry->first < (watermark >> kBucketBits);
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
    Sift(buckets_.begin(), watermark, due);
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
