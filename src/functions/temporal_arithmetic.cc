// Arithmetic operators on dates, timestamps and intervals.
#include <cmath>

#include <arrow/array/array_primitive.h>

#include "functions/arithmetic.h"
#include "functions/cast.h"
#include "types/calendar.h"
#include "types/text.h"

namespace tailrace {
namespace {

using enum Operator;
using enum arrow::Type::type;
using MaybeLong = std::optional<int64_t>;

bool IsAnsiInterval(arrow::Type::type id) { return id == DURATION || id == INTERVAL_MONTHS; }
bool IsInterval(arrow::Type::type id) {
  return IsAnsiInterval(id) || id == INTERVAL_MONTH_DAY_NANO;
}

MaybeLong Fit(const Row& row, Int128 value) {
  const auto low = static_cast<int64_t>(value);
  if (low == value && FitsBits(low, row.out.type()->bit_width())) return low;
  return RejectOverflow(row);
}

Kernel ShiftByInterval(Binder& binder, int64_t sign) {
  const bool has_time =
      binder.id(1) == DURATION && UnitsOf(*binder.type(1)).last != IntervalUnit::kDay;
  if (binder.id(0) == DATE32 && !has_time) {
    return Rows(binder, arrow::date32(), [sign](Row& row, int64_t days, Value value) -> MaybeLong {
      const CalendarInterval by = IntervalAt(value);
      if (by.micros != 0 && row.mode != ErrorMode::kLegacy) {
        return row.Reject(
            ErrorKind::kIllegalArgument, "INVALID_INTERVAL_WITH_MICROSECONDS_ADDITION",
            "Cannot add hours, minutes or seconds to a date. Cast it to a timestamp.");
      }
      return Fit(row, AddMonths(days, sign * by.months) + (sign * by.days) +
                          FloorDivide(sign * by.micros, kMicrosPerDay));
    });
  }
  if (binder.id(0) != DATE32 && binder.id(0) != TIMESTAMP && binder.id(0) != NA) return {};
  binder.CoerceToAnyTimestamp(0);
  Kernel kernel = Rows(binder, binder.type(0), [sign](Row& row, int64_t micros, Value value) {
    const CalendarInterval by = IntervalAt(value);
    return AddToTimestamp(row, micros, sign * by.months, sign * by.days, sign * by.micros);
  });
  kernel.nullable = binder.AnyNullable();
  return kernel;
}

Kernel Difference(Binder& binder) {
  if (binder.id(0) != TIMESTAMP && binder.id(1) != TIMESTAMP) {
    for (const int arg : {0, 1}) binder.Coerce(arg, arrow::date32());
    return Rows(
        binder, IntervalType({IntervalUnit::kDay, IntervalUnit::kDay}),
        [](Row& row, int64_t a, int64_t b) { return Fit(row, Int128{a - b} * kMicrosPerDay); });
  }
  const bool zoned = IsTimestampLtz(*binder.type(0)) || IsTimestampLtz(*binder.type(1));
  for (const int arg : {0, 1}) binder.Coerce(arg, zoned ? TimestampType() : TimestampNtzType());
  binder.CoerceToAnyTimestamp(0);
  return Rows(binder, IntervalType({IntervalUnit::kDay, IntervalUnit::kSecond}),
              [](Row& row, int64_t a, int64_t b) {
                return Fit(row, Int128{ToLocal(a, row.zone)} - ToLocal(b, row.zone));
              });
}

Kernel AddOrSubtract(Binder& binder, int64_t sign) {
  const auto is_datetime = [&](int arg) {
    return binder.id(arg) == DATE32 || binder.id(arg) == TIMESTAMP;
  };
  if (sign > 0 && !is_datetime(0) && is_datetime(1)) binder.Swap(0, 1);
  const auto add = [sign](Row& row, int64_t a, int64_t b) {
    return Fit(row, a + (Int128{b} * sign));
  };
  if (IsAnsiInterval(binder.id(0)) && (binder.id(1) == binder.id(0) || binder.id(1) == NA)) {
    return Rows(binder, binder.Unify(), add);
  }
  if (IsInterval(binder.id(1))) return ShiftByInterval(binder, sign);
  if (binder.id(0) == DATE32 && (IsIntegral(*binder.type(1)) || (sign > 0 && binder.id(1) == NA))) {
    if (binder.id(1) == INT64) binder.FailType(1, "INT");
    binder.Cast(1, arrow::int32());
    return Rows(binder, arrow::date32(), add);
  }
  return sign < 0 && (is_datetime(0) || is_datetime(1)) ? Difference(binder) : Kernel();
}

std::nullopt_t RejectZero(const Row& row) {
  if (row.mode == ErrorMode::kTry) return std::nullopt;
  Fail(ErrorKind::kArithmetic, "INTERVAL_DIVIDED_BY_ZERO",
       "Division by zero. Use `try_divide` to tolerate a divisor of 0 and return NULL instead.");
}

// Parts of a month are lost, and parts of a day become time.
Kernel ScaleCalendarInterval(Binder& binder, bool divides) {
  binder.Coerce(1, arrow::float64());
  return Rows(binder, binder.type(0), [divides](Row& row, Value value, double by) {
    if (divides && by == 0) {
      if (row.mode == ErrorMode::kAnsi) RejectZero(row);
      return row.out.AppendNull();
    }
    const auto scale = [&](double part) { return divides ? part / by : part * by; };
    const CalendarInterval parts = IntervalAt(value);
    const double months = scale(parts.months);
    const double days = scale(parts.days);
    const double micros =
        std::round(scale(static_cast<double>(parts.micros)) + (std::fmod(days, 1) * kMicrosPerDay));
    if (std::abs(months) < 0x1p31 && std::abs(days) < 0x1p31 && std::abs(micros) < 9e15) {
      return row.out.Append(arrow::MonthDayNanoIntervalType::MonthDayNanos{
          static_cast<int32_t>(months), static_cast<int32_t>(days),
          static_cast<int64_t>(micros) * 1000});
    }
    RejectOverflow(row);
    row.out.AppendNull();
  });
}

Kernel Scale(Binder& binder, bool divides) {
  if (!divides && IsInterval(binder.id(1))) binder.Swap(0, 1);
  if (binder.id(0) == INTERVAL_MONTH_DAY_NANO) return ScaleCalendarInterval(binder, divides);
  if (!IsAnsiInterval(binder.id(0))) return {};
  binder.CoerceToNumber(1);
  const TypePtr type = binder.id(0) == DURATION
                           ? IntervalType({IntervalUnit::kDay, IntervalUnit::kSecond})
                           : IntervalType({IntervalUnit::kYear, IntervalUnit::kMonth});
  if (arrow::is_floating(binder.id(1))) {
    return Rows(binder, type, [divides](Row& row, int64_t amount, double by) -> MaybeLong {
      if (divides && by == 0) return RejectZero(row);
      const auto value = static_cast<double>(amount);
      const double result = std::round(divides ? value / by : value * by);
      return std::abs(result) < 0x1p64 ? Fit(row, static_cast<Int128>(result))
                                       : RejectOverflow(row);
    });
  }
  const DecimalShape shape = ShapeOf(*binder.type(1));
  binder.Cast(1, DecimalType(shape));
  return Rows(binder, type, [=](Row& row, int64_t amount, Int128 by) -> MaybeLong {
    if (divides && by == 0) return RejectZero(row);
    const Int128 one = kPowersOfTen[shape.scale];
    Int128 product = 0;
    if (__builtin_mul_overflow(amount, divides ? one : by, &product)) return RejectOverflow(row);
    return Fit(row, DivideRounded(product, divides ? by : one));
  });
}

}  // namespace

CalendarInterval IntervalAt(Value value) {
  if (value.array->type_id() == INTERVAL_MONTH_DAY_NANO) {
    const auto parts =
        static_cast<const arrow::MonthDayNanoIntervalArray&>(*value.array).Value(value.row);
    return {parts.months, parts.days, parts.nanoseconds / 1000};
  }
  const int64_t amount = value.integer();
  if (value.array->type_id() == INTERVAL_MONTHS) return {.months = static_cast<int32_t>(amount)};
  return {0, static_cast<int32_t>(amount / kMicrosPerDay), amount % kMicrosPerDay};
}

MaybeLong AddToTimestamp(const Row& row, int64_t micros, int64_t months, int64_t days,
                         Int128 elapsed) {
  if (months != 0 || days != 0) {
    const int64_t local = ToLocal(micros, row.zone);
    int64_t day = FloorDivide(local, kMicrosPerDay);
    if (months != 0) day = AddMonths(day, months);
    const auto moved = CombineDayAndTime(day + days, FloorModulo(local, kMicrosPerDay));
    if (!moved) return RejectOverflow(row);
    micros = FromLocal(*moved, row.zone, local - micros);
  }
  return __builtin_add_overflow(micros, elapsed, &micros) ? RejectOverflow(row) : MaybeLong(micros);
}

Kernel BindTemporalArithmetic(Binder& binder, Operator op) {
  if (op == kAdd || op == kSubtract) return AddOrSubtract(binder, op == kAdd ? 1 : -1);
  if (op == kMultiply || (op == kDivide && !IsInterval(binder.id(1)))) {
    return Scale(binder, op == kDivide);
  }
  if (op != kDiv || !IsAnsiInterval(binder.id(0)) || binder.id(0) != binder.id(1)) return {};
  return Rows(binder, arrow::int64(), [](Row& row, int64_t a, int64_t b) -> MaybeLong {
    return b == 0 ? RejectZeroDivisor(row, kDiv) : Fit(row, Int128{a} / b);
  });
}

}  // namespace tailrace
