// Moving dates and timestamps by calendar units, and counting the units between them.
#include <cmath>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "functions/arithmetic.h"
#include "functions/cast.h"
#include "functions/registry.h"
#include "types/calendar.h"

namespace tailrace {
namespace {

template <int64_t kSign>
Date AddDays(Row& /*row*/, Date date, int32_t days) {
  return {date.days + (kSign * days)};
}

template <int64_t kSign>
Kernel BindAddDays(Binder& binder) {
  binder.ExpectArguments(2, 2);
  if (IsNumeric(*binder.type(1)) &&
      (!IsIntegral(*binder.type(1)) || binder.type(1)->bit_width() > 32)) {
    binder.FailType(1, "INT");
  }
  return Simple<AddDays<kSign>>()(binder);
}

int32_t DateDiff(Row& /*row*/, Date end, Date start) {
  return static_cast<int32_t>(end.days - start.days);
}

std::optional<Date> AddMonthsToDate(Row& row, Date date, int32_t months) {
  const int64_t days = AddMonths(date.days, months);
  return FitsBits(days, 32) ? std::optional(Date{days}) : RejectOverflow(row);
}

int DaysLeftInMonth(CivilDate date) { return DaysInMonth(date.year, date.month) - date.day; }
Date LastDay(Row& /*row*/, Date date) { return {date.days + DaysLeftInMonth(ToCivil(date.days))}; }

std::optional<Date> NextDay(Row& row, Date date, Text name) {
  for (int weekday = 0; weekday < 7; ++weekday) {
    const Text full = kWeekdayNames[weekday];
    if ((name.size() == 2 || name.size() == 3 || name.size() == full.size()) &&
        absl::StartsWithIgnoreCase(full, name)) {
      return Date{date.days + 1 + FloorModulo(weekday - Weekday(date.days + 1), 7)};
    }
  }
  return row.Reject(ErrorKind::kIllegalArgument, "ILLEGAL_DAY_OF_WEEK",
                    "'{}' is not a day of the week.", name);
}

int64_t MonthNumber(CivilDate date) { return (date.year * 12) + date.month; }

struct WallClock {
  WallClock(int64_t micros, absl::TimeZone zone)
      : local(ToLocal(micros, zone)),
        days(FloorDivide(local, kMicrosPerDay)),
        date(ToCivil(days)) {}

  int64_t local;
  int64_t days;
  CivilDate date;
};

// What is left over counts in months of 31 days.
double MonthsBetween(Row& row, Timestamp end, Timestamp start, bool rounds) {
  const WallClock to(end.micros, row.zone);
  const WallClock from(start.micros, row.zone);
  auto months = static_cast<double>(MonthNumber(to.date) - MonthNumber(from.date));
  if (to.date.day == from.date.day || DaysLeftInMonth(to.date) + DaysLeftInMonth(from.date) == 0) {
    return months;
  }
  const auto seconds = [&](Timestamp time, const WallClock& clock) {
    const int64_t midnight = FromLocal(clock.days * kMicrosPerDay, row.zone);
    return ((clock.date.day * kMicrosPerDay) + (time.micros - midnight)) / kMicrosPerSecond;
  };
  months += static_cast<double>(seconds(end, to) - seconds(start, from)) / (31 * 86400);
  return rounds ? std::floor((months * 1e8) + 0.5) / 1e8 : months;
}

struct Unit {
  Text name;
  int64_t months = 0;
  int64_t days = 0;
  int64_t micros = 0;
};

Unit UnitArgument(Binder& binder) {
  constexpr Unit kUnits[] = {{"year", 12},
                             {"quarter", 3},
                             {"month", 1},
                             {"week", 0, 7},
                             {"day", 0, 1},
                             {"dayofyear", 0, 1},
                             {"hour", 0, 0, kMicrosPerHour},
                             {"minute", 0, 0, kMicrosPerMinute},
                             {"second", 0, 0, kMicrosPerSecond},
                             {"millisecond", 0, 0, kMicrosPerMilli},
                             {"microsecond", 0, 0, 1}};
  binder.ExpectArguments(3, 3);
  const std::string name = binder.ConstantString(0);
  const Unit* unit = std::ranges::find(kUnits, absl::AsciiStrToLower(name), &Unit::name);
  if (unit == std::end(kUnits) || (unit->name == "dayofyear" && binder.name != "timestampadd")) {
    FailAnalysis("INVALID_PARAMETER_VALUE.DATETIME_UNIT",
                 "`{}` has no unit {}. Use YEAR, QUARTER, MONTH, WEEK, DAY, HOUR, MINUTE, SECOND, "
                 "MILLISECOND or MICROSECOND.",
                 binder.name, name);
  }
  return *unit;
}

Kernel TimestampAdd(Binder& binder) {
  const Unit unit = UnitArgument(binder);
  binder.Coerce(1, arrow::int64());
  binder.CoerceToAnyTimestamp(2);
  return Rows(binder, binder.type(2),
              [unit](Row& row, Text, int64_t count, int64_t micros) -> std::optional<int64_t> {
                if (unit.micros == 0 && !FitsBits(count, 32)) return RejectOverflow(row);
                return AddToTimestamp(row, micros, count * unit.months, count * unit.days,
                                      Int128{count} * unit.micros);
              });
}

// Whole units on the wall clock, even for hours and less.
Kernel TimestampDiff(Binder& binder) {
  const Unit unit = UnitArgument(binder);
  for (const int arg : {1, 2}) binder.Coerce(arg, TimestampType());
  return Rows(binder, arrow::int64(), [unit](Row& row, Text, int64_t start, int64_t end) {
    const WallClock from(start, row.zone);
    const WallClock to(end, row.zone);
    const Int128 elapsed = Int128{to.local} - from.local;
    if (unit.months == 0) {
      return static_cast<int64_t>(elapsed / ((unit.days * kMicrosPerDay) + unit.micros));
    }
    // As in java.time, a day that is not complete is dropped first, and dates decide the rest.
    const int64_t whole_days = static_cast<int64_t>(elapsed / kMicrosPerDay);
    const CivilDate reached = ToCivil(from.days + whole_days);
    const int64_t months =
        (((MonthNumber(reached) - MonthNumber(from.date)) * 32) + reached.day - from.date.day) / 32;
    return months / unit.months;
  });
}

}  // namespace

Functions DatetimeStepFunctions() {
  return {
      {"add_months", Simple<AddMonthsToDate>()},
      {"date_add dateadd", BindAddDays<1>},
      {"date_sub", BindAddDays<-1>},
      {"datediff date_diff", Simple<DateDiff>()},
      {"last_day", Simple<LastDay>()},
      {"months_between", Simple<MonthsBetween>({BoolConstant(true)})},
      {"next_day", Simple<NextDay>()},
      {"timestampadd", TimestampAdd},
      {"timestampdiff", TimestampDiff},
  };
}

}  // namespace tailrace
