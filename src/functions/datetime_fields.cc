// Taking dates, timestamps and intervals apart into fields, and making them from fields.
#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "functions/arithmetic.h"
#include "functions/cast.h"
#include "functions/registry.h"
#include "types/calendar.h"
#include "types/type_names.h"

namespace tailrace {
namespace {

using enum IntervalUnit;

int32_t Year(Row& /*row*/, Date date) { return static_cast<int32_t>(ToCivil(date.days).year); }
int32_t Month(Row& /*row*/, Date date) { return ToCivil(date.days).month; }
int32_t Day(Row& /*row*/, Date date) { return ToCivil(date.days).day; }
int32_t Quarter(Row& row, Date date) { return (Month(row, date) + 2) / 3; }
int32_t DayFromMonday(Row& /*row*/, Date date) { return Weekday(date.days); }
int32_t DayOfWeek(Row& /*row*/, Date date) { return ((Weekday(date.days) + 1) % 7) + 1; }
int32_t IsoDayOfWeek(Row& /*row*/, Date date) { return Weekday(date.days) + 1; }
int32_t DayOfYear(Row& row, Date date) {
  return static_cast<int32_t>(date.days - ToDays({Year(row, date), 1, 1})) + 1;
}

// An ISO week belongs to the year of its Thursday.
Date Thursday(Date date) { return {date.days - Weekday(date.days) + 3}; }
int32_t WeekOfYear(Row& row, Date date) { return (DayOfYear(row, Thursday(date)) + 6) / 7; }
int32_t YearOfWeek(Row& row, Date date) { return Year(row, Thursday(date)); }

template <int64_t kUnit, int kPeriod>
int32_t TimeField(Row& row, AnyTimestamp time) {
  return static_cast<int32_t>(FloorModulo(ToLocal(time.micros, row.zone), kUnit * kPeriod) / kUnit);
}

struct Field {
  Text names;
  // Null for a part of the time of day.
  int32_t (*of_date)(Row&, Date);
  std::optional<IntervalUnit> unit;
};

constexpr Field kFields[] = {
    {"year y years yr yrs", Year, kYear},
    {"yearofweek", YearOfWeek},
    {"quarter qtr", Quarter},
    {"month mon mons months", Month, kMonth},
    {"week w weeks", WeekOfYear},
    {"day d days", Day, kDay},
    {"dayofweek dow", DayOfWeek},
    {"dayofweek_iso dow_iso", IsoDayOfWeek},
    {"doy", DayOfYear},
    {"hour h hours hr hrs", nullptr, kHour},
    {"minute m min mins minutes", nullptr, kMinute},
    {"second s sec seconds secs", nullptr, kSecond},
};

// One unit's part of the second argument, an interval or a timestamp.
Kernel ExtractUnit(const Binder& binder, IntervalUnit unit) {
  const bool is_time = binder.id(1) == arrow::Type::TIMESTAMP;
  const auto amount = [is_time](const Row& row, int64_t value) {
    return is_time ? FloorModulo(ToLocal(value, row.zone), kMicrosPerDay) : value;
  };
  if (unit == kSecond) {
    return Rows(binder, DecimalType({8, 6}), [=](Row& row, Text, int64_t value) -> Int128 {
      return amount(row, value) % kMicrosPerMinute;
    });
  }
  const bool is_largest = unit == kYear || unit == kDay;
  return Rows(binder, is_time || is_largest ? arrow::int32() : arrow::int8(),
              [=, index = std::to_underlying(unit)](Row& row, Text, int64_t value) {
                if (!is_largest) value = amount(row, value) % kIntervalUnitSizes[index - 1];
                return value / kIntervalUnitSizes[index];
              });
}

Kernel Extract(Binder& binder) {
  binder.ExpectArguments(2, 2);
  const std::string name = absl::AsciiStrToLower(binder.ConstantString(0));
  const Field* field = std::ranges::find_if(kFields, [&](const Field& candidate) {
    return std::ranges::contains(std::vector<Text>(absl::StrSplit(candidate.names, ' ')), name);
  });
  const TypePtr type = binder.type(1);
  if (type->id() == arrow::Type::INTERVAL_MONTH_DAY_NANO) Refuse("fields of calendar intervals");
  const bool is_interval =
      type->id() == arrow::Type::DURATION || type->id() == arrow::Type::INTERVAL_MONTHS;
  if (field == std::end(kFields) ||
      (is_interval && (field->unit < UnitsOf(*type).first || field->unit > UnitsOf(*type).last))) {
    FailAnalysis("INVALID_EXTRACT_FIELD", "Cannot extract `{}` from a value of the type \"{}\".",
                 name, SqlName(*type));
  }
  if (is_interval) return ExtractUnit(binder, *field->unit);
  if (field->of_date == nullptr) {
    binder.CoerceToAnyTimestamp(1);
    return ExtractUnit(binder, *field->unit);
  }
  binder.Coerce(1, arrow::date32());
  return Rows(binder, arrow::int32(),
              [field](Row& row, Text, Date date) { return field->of_date(row, date); });
}

std::nullopt_t RejectFields(const Row& row, Text what) {
  return row.Reject(ErrorKind::kDateTime, "DATETIME_FIELD_OUT_OF_BOUNDS.WITH_SUGGESTION",
                    "There is no {}. Set spark.sql.ansi.enabled to false to get NULL instead.",
                    what);
}

std::optional<Date> MakeDate(Row& row, int32_t year, int32_t month, int32_t day) {
  const CivilDate date = {year, month, day};
  if (IsValid(date) && FitsBits(ToDays(date), 32)) return Date{ToDays(date)};
  return RejectFields(row, fmt::format("date {}-{}-{}", year, month, day));
}

Bind MakeTimestamp(const TypePtr& type) {
  return [type](Binder& binder) {
    if (binder.size() > 0 && binder.size() <= 3) Refuse("timestamps made from a DATE and a TIME");
    const bool zoned = IsTimestampLtz(*type);
    binder.ExpectArguments(6, zoned ? 7 : 6);
    if (binder.size() == 6)
      binder.AddArgument(StringConstant(zoned ? binder.settings.zone_name : "UTC"));
    for (int arg = 0; arg < 5; ++arg) binder.Coerce(arg, arrow::int32());
    binder.Coerce(5, DecimalType({16, 6}));
    binder.Coerce(6, arrow::utf8());
    return Rows(binder, type,
                [](Row& row, int32_t year, int32_t month, int32_t day, int32_t hour, int32_t minute,
                   Int128 micros, Text zone) -> std::optional<int64_t> {
                  const auto date = MakeDate(row, year, month, day);
                  if (!date) return std::nullopt;
                  // A leap second is the start of the next minute.
                  if (micros > kMicrosPerMinute && micros < kMicrosPerMinute + kMicrosPerSecond) {
                    return row.Reject(ErrorKind::kDateTime, "INVALID_FRACTION_OF_SECOND",
                                      "A second of 60 cannot have a fraction.");
                  }
                  if (hour < 0 || hour > 23 || minute < 0 || minute > 59 || micros < 0 ||
                      micros > kMicrosPerMinute) {
                    std::string time = fmt::format("time {}:{}:", hour, minute);
                    AppendDecimal(micros, 6, time);
                    return RejectFields(row, time);
                  }
                  const auto local = CombineDayAndTime(
                      date->days, (hour * kMicrosPerHour) + (minute * kMicrosPerMinute) +
                                      static_cast<int64_t>(micros));
                  if (!local) return RejectOverflow(row);
                  return FromLocal(*local, RequireTimeZone(zone));
                });
  };
}

// Takes a count of each unit, of which the last ones may be left out.
Bind MakeInterval(IntervalUnits units) {
  return [units](Binder& binder) {
    const int first = std::to_underlying(units.first);
    const int count = std::to_underlying(units.last) - first + 1;
    binder.ExpectArguments(0, count);
    while (binder.size() < count) binder.AddArgument(IntConstant(0));
    const int whole = units.last == kSecond ? count - 1 : count;
    for (int arg = 0; arg < count; ++arg) {
      binder.Coerce(arg, arg < whole ? arrow::int32() : DecimalType({18, 6}));
    }
    return EachRow(binder, IntervalType(units), count, [=](Row& row) {
      Int128 total = whole < count ? DecimalAt(*row.arg(whole).array, row.arg(whole).row) : 0;
      for (int arg = 0; arg < whole; ++arg) {
        total += Int128{row.arg(arg).integer()} * kIntervalUnitSizes[first + arg];
      }
      const auto low = static_cast<int64_t>(total);
      if (low != total || !FitsBits(low, row.out.type()->bit_width())) {
        Fail(ErrorKind::kArithmetic, "INTERVAL_ARITHMETIC_OVERFLOW.WITHOUT_SUGGESTION",
             "The fields are too large for an interval.");
      }
      row.out.AppendInteger(low);
    });
  };
}

// From years, months, weeks, days, hours, minutes and seconds.
Kernel MakeCalendarInterval(Binder& binder) {
  binder.ExpectArguments(0, 7);
  while (binder.size() < 7) binder.AddArgument(IntConstant(0));
  for (int arg = 0; arg < 7; ++arg)
    binder.Coerce(arg, arg < 6 ? arrow::int32() : DecimalType({18, 6}));
  return EachRow(binder, arrow::month_day_nano_interval(), 7, [](Row& row) {
    const int64_t months = (row.arg(0).integer() * 12) + row.arg(1).integer();
    const int64_t days = (row.arg(2).integer() * 7) + row.arg(3).integer();
    const Int128 nanos = 1000 * ((Int128{row.arg(4).integer()} * kMicrosPerHour) +
                                 (row.arg(5).integer() * kMicrosPerMinute) +
                                 DecimalAt(*row.arg(6).array, row.arg(6).row));
    if (!FitsBits(months, 32) || !FitsBits(days, 32) || nanos != static_cast<int64_t>(nanos)) {
      row.Reject(ErrorKind::kArithmetic, "ARITHMETIC_OVERFLOW",
                 "The fields are too large for an interval.");
      return row.out.AppendNull();
    }
    row.out.Append(arrow::MonthDayNanoIntervalType::MonthDayNanos{
        static_cast<int32_t>(months), static_cast<int32_t>(days), static_cast<int64_t>(nanos)});
  });
}

Text DayName(Row& /*row*/, Date date) { return kWeekdayNames[Weekday(date.days)].substr(0, 3); }
Text MonthName(Row& row, Date date) { return kMonthNames[Month(row, date) - 1].substr(0, 3); }

}  // namespace

Functions DatetimeFieldFunctions() {
  return {
      {"dayname", Simple<DayName>()},
      {"dayofmonth day", Simple<Day>()},
      {"dayofweek", Simple<DayOfWeek>()},
      {"dayofyear", Simple<DayOfYear>()},
      {"extract date_part datepart", Extract},
      {"hour", Simple<TimeField<kMicrosPerHour, 24>>()},
      {"make_date", Simple<MakeDate>()},
      {"make_dt_interval", MakeInterval({kDay, kSecond})},
      {"make_interval", MakeCalendarInterval},
      {"make_timestamp make_timestamp_ltz", MakeTimestamp(TimestampType())},
      {"make_timestamp_ntz", MakeTimestamp(TimestampNtzType())},
      {"make_ym_interval", MakeInterval({kYear, kMonth})},
      {"minute", Simple<TimeField<kMicrosPerMinute, 60>>()},
      {"month", Simple<Month>()},
      {"monthname", Simple<MonthName>()},
      {"quarter", Simple<Quarter>()},
      {"second", Simple<TimeField<kMicrosPerSecond, 60>>()},
      {"try_make_interval", Try(MakeCalendarInterval)},
      {"try_make_timestamp try_make_timestamp_ltz", Try(MakeTimestamp(TimestampType()))},
      {"try_make_timestamp_ntz", Try(MakeTimestamp(TimestampNtzType()))},
      {"weekday", Simple<DayFromMonday>()},
      {"weekofyear", Simple<WeekOfYear>()},
      {"year", Simple<Year>()},
  };
}

}  // namespace tailrace
