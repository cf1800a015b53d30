#pragma once

#include <cstdint>
#include <vector>

#include "plan/logical.h"
#include "state/record_table.h"

namespace tailrace {

// The time by which the watermark judges each row: a timestamp, or a window's end. Null is kNever.
std::vector<int64_t> EventTimes(const ArrayPtr& column);
// The same for one encoded value.
int64_t EncodedEventTime(const arrow::DataType& type, const char* encoded);

// The rows whose time is at or before `limit`, and the others.
struct SplitRows {
  std::vector<int32_t> before;
  std::vector<int32_t> after;
};
SplitRows SplitAt(const std::vector<int64_t>& times, int64_t limit);

// Sums that stop short of kBeforeAll and kNever instead of overflowing. kNever stays kNever.
int64_t AddSpan(int64_t time, int64_t span);

// Rounds times down to a multiple of `step` after `offset`. Neighbouring rows mostly share a step,
// so it divides only when they do not.
class Floor {
 public:
  Floor(int64_t step, int64_t offset) : step_(step), offset_(offset), last_(offset) {}

  int64_t operator()(int64_t time) {
    if (static_cast<uint64_t>(time) - static_cast<uint64_t>(last_) >=
        static_cast<uint64_t>(step_)) {
      Move(time);
    }
    return last_;
  }

 private:
  void Move(int64_t time);
  int64_t step_;
  int64_t offset_;
  int64_t last_;
};

ArrayPtr TimeColumn(const TypePtr& type, std::vector<int64_t> times);
ArrayPtr WindowColumn(const TypePtr& type, const ArrayPtr& starts, const ArrayPtr& ends);
ArrayPtr WindowColumn(const TypePtr& type, std::vector<int64_t> starts, int64_t size);

}  // namespace tailrace
