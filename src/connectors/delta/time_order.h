// withEventTimeOrder: reading a snapshot in spans of time, each from the files that overlap it.
#pragma once

#include <cstdint>
#include <vector>

#include "connectors/delta/table_scan.h"

namespace tailrace {

// Times are the column's own numbers. Nulls count as the earliest.
struct TimeSpan {
  int64_t from = INT64_MIN;
  int64_t to = INT64_MAX;  // Not included, unless it is this.

  bool Holds(int64_t time) const { return time >= from && (time < to || to == INT64_MAX); }
  Chunk Filter(const Chunk& chunk, int column) const;
};

class TimeOrder {
 public:
  static bool Suits(const arrow::DataType& type);
  // Reads the column from the files whose statistics do not bound it.
  TimeOrder(const TableScan& scan, const std::vector<delta::FilePtr>& files, int column);

  // The span from a time that has about `share` of all the bytes.
  TimeSpan SpanFrom(int64_t from, double share) const;
  bool Overlaps(size_t file, TimeSpan span) const;

 private:
  struct Extent {
    int64_t min = INT64_MAX;
    int64_t max = INT64_MIN;
    bool has_nulls = false;
    double share = 0;
  };

  double ShareBefore(int64_t time) const;

  std::vector<Extent> extents_;
};

}  // namespace tailrace
