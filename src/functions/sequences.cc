// Arrays of evenly spaced numbers, dates and times.

#include "functions/arithmetic.h"
#include "functions/registry.h"
#include "types/calendar.h"
#include "types/text.h"

namespace tailrace {
namespace {

void RequireProgress(Int128 span, Int128 step) {
  if (span == 0 || (step != 0 && (span < 0) == (step < 0))) return;
  Fail(ErrorKind::kIllegalArgument, "_LEGACY_ERROR_TEMP_3243",
       "The step of `sequence` does not lead from its start to its stop.");
}

void AppendNumbers(Row& row) {
  const Int128 start = row.arg(0).integer();
  const Int128 span = row.arg(1).integer() - start;
  const int64_t step = row.call.args.size() == 3 ? row.arg(2).integer() : (span < 0 ? -1 : 1);
  RequireProgress(span, step);
  const Int128 count = span == 0 ? 1 : (span / step) + 1;
  CheckResultSize(count, kMaxResultElements);
  for (Int128 i = 0; i < count; ++i)
    row.out.child(0).AppendInteger(static_cast<int64_t>(start + (i * step)));
  row.out.EndList();
}

void AppendTimes(Row& row) {
  const int64_t unit = row.arg(0).array->type_id() == arrow::Type::DATE32 ? kMicrosPerDay : 1;
  const Int128 start = Int128{row.arg(0).integer()} * unit;
  const Int128 stop = Int128{row.arg(1).integer()} * unit;
  if (start != static_cast<int64_t>(start)) RejectOverflow(row);
  const CalendarInterval step = row.call.args.size() == 3
                                    ? IntervalAt(row.arg(2))
                                    : CalendarInterval{.days = stop < start ? -1 : 1};
  const Int128 rough = (((Int128{step.months} * 28) + step.days) * kMicrosPerDay) + step.micros;
  RequireProgress(stop - start, rough);
  CheckResultSize(stop == start ? 1 : (stop - start) / rough, kMaxResultElements);
  for (int64_t i = 0; i == 0 || stop != start; ++i) {
    const int64_t time = *AddToTimestamp(row, static_cast<int64_t>(start), i * step.months,
                                         i * step.days, Int128{i} * step.micros);
    if (rough < 0 ? time < stop : time > stop) break;
    row.out.child(0).AppendInteger(FloorDivide(time, unit));
  }
  row.out.EndList();
}

Kernel Sequence(Binder& binder) {
  using enum arrow::Type::type;
  binder.ExpectArguments(2, 3);
  const bool of_times = binder.id(0) == DATE32 || binder.id(0) == TIMESTAMP;
  const TypePtr type = of_times ? binder.Unify(std::array{0, 1}) : binder.Unify();
  const auto step = binder.size() == 3 ? binder.id(2) : DURATION;
  if (of_times ? step != DURATION && step != INTERVAL_MONTHS && step != INTERVAL_MONTH_DAY_NANO
               : !IsIntegral(*type)) {
    binder.FailTypes("SEQUENCE_WRONG_INPUT_TYPES",
                     "it takes integers, or two times and an interval");
  }
  if (!IsTimestampLtz(*type)) binder.zone = absl::UTCTimeZone();
  return EachRow(binder, ArrayType(type, false), 3, of_times ? AppendTimes : AppendNumbers);
}

}  // namespace

Functions SequenceFunctions() {
  return {
      {"sequence", Sequence},
  };
}

}  // namespace tailrace
