#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "state/record_table.h"

namespace tailrace {

// Records by expiry, so that eviction costs what it evicts. They are kept unsorted in buckets of
// a few seconds at most, which makes adding and removing one O(1).
class TimerIndex {
 public:
  // Both do nothing for a record that never expires.
  void Add(Record* record);
  void Remove(Record* record);

  // Removes and returns some of the records due at `watermark`; none if none is left.
  std::vector<Record*> TakeDue(int64_t watermark);

  // No record expires before this.
  int64_t earliest() const { return buckets_.empty() ? kNever : buckets_.begin()->second.earliest; }

  void Clear();
  int64_t bytes() const;

 private:
  struct Bucket {
    std::vector<Record*> records;  // Null where one was removed.
    size_t removed = 0;
    int64_t earliest = kNever;  // No record expires before this.
  };
  using Buckets = std::map<int64_t, Bucket>;

  Buckets::iterator BucketOf(int64_t expiry);
  // Closes the gaps in a bucket, and moves its records that are due to `due`.
  void Sift(Buckets::iterator entry, int64_t watermark, std::vector<Record*>& due);

  Buckets buckets_;
  Buckets::iterator recent_ = buckets_.end();
  size_t slots_ = 0;
};

}  // namespace tailrace
