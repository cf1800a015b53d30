#include "operators/event_time.h"

#include <algorithm>
#include <numeric>

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/type.h>

#include "base/clock.h"
#include "base/error.h"

namespace tailrace {

std::vector<int64_t> EventTimes(const ArrayPtr& column) {
  if (column->type_id() == arrow::Type::STRUCT) return EventTimes(StructField(column, 1));
  const auto* values = column->data()->GetValues<int64_t>(1);
  std::vector<int64_t> times(values, values + column->length());
  if (column->null_count() == 0) return times;
  for (int64_t row = 0; row < column->length(); ++row) {
    if (column->IsNull(row)) times[row] = kNever;
  }
  return times;
}

int64_t EncodedEventTime(const arrow::DataType& type, const char* encoded) {
  if (*encoded == kEncodedNull) return kNever;
  if (type.id() != arrow::Type::STRUCT) return DecodeLong(encoded);
  return EncodedEventTime(*type.field(1)->type(), SkipEncoded(*type.field(0)->type(), encoded + 1));
}

SplitRows SplitAt(const std::vector<int64_t>& times, int64_t limit) {
  SplitRows split;
  if (std::ranges::all_of(times, [&](int64_t time) { return time > limit; })) {
    split.after.resize(times.size());
    std::ranges::iota(split.after, 0);
    return split;
  }
  for (int32_t row = 0; row < std::ssize(times); ++row) {
    (times[row] <= limit ? split.before : split.after).push_back(row);
  }
  return split;
}

int64_t AddSpan(int64_t time, int64_t span) {
  if (time == kNever) return kNever;
  return static_cast<int64_t>(
      std::clamp<__int128>(__int128{time} + span, kBeforeAll + 1, kNever - 1));
}

void Floor::Move(int64_t time) {
  // About 146,000 years, which leaves room to add any window's size.
  constexpr int64_t kFurthest = int64_t{1} << 62;
  if (time > kFurthest || time < -kFurthest) {
    Fail(ErrorKind::kArithmetic, "DATETIME_OVERFLOW",
         "An event time is too far from 1970 to be in a window ({} microseconds).", time);
  }
  last_ = time - FloorModulo(time - offset_, step_);
}

ArrayPtr TimeColumn(const TypePtr& type, std::vector<int64_t> times) {
  const int64_t rows = std::ssize(times);
  return arrow::MakeArray(arrow::ArrayData::Make(
      type, rows, {nullptr, arrow::Buffer::FromVector(std::move(times))}, 0));
}

ArrayPtr WindowColumn(const TypePtr& type, const ArrayPtr& starts, const ArrayPtr& ends) {
  return std::make_shared<arrow::StructArray>(type, starts->length(), std::vector{starts, ends});
}

ArrayPtr WindowColumn(const TypePtr& type, std::vector<int64_t> starts, int64_t size) {
  std::vector<int64_t> ends = starts;
  for (int64_t& end : ends) end += size;
  const TypePtr& time = type->field(0)->type();
  return WindowColumn(type, TimeColumn(time, std::move(starts)), TimeColumn(time, std::move(ends)));
}

}  // namespace tailrace
