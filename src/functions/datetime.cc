// Dates and timestamps to and from text, numbers, other zones and coarser units.
#include <absl/strings/ascii.h>

#include "functions/arithmetic.h"
#include "functions/compiled.h"
#include "functions/registry.h"
#include "types/calendar.h"
#include "types/datetime_pattern.h"

namespace tailrace {
namespace {

int32_t ToUnixDate(Row& /*row*/, Date date) { return static_cast<int32_t>(date.days); }
Date FromUnixDate(Row& /*row*/, int32_t days) { return {days}; }

template <int64_t kUnit>
int64_t ToUnits(Row& /*row*/, Timestamp time) {
  return FloorDivide(time.micros, kUnit);
}

template <int64_t kUnit>
std::optional<Timestamp> FromUnits(Row& row, int64_t count) {
  if (__builtin_mul_overflow(count, kUnit, &count)) return RejectOverflow(row);
  return Timestamp{count};
}

// Spark does not drop a fraction here.
template <int64_t kUnit>
Kernel FromWholeUnits(Binder& binder) {
  binder.ExpectArguments(1, 1);
  if (IsNumeric(*binder.type(0)) && !IsIntegral(*binder.type(0))) binder.FailType(0, "INTEGRAL");
  return Simple<FromUnits<kUnit>>()(binder);
}

Kernel TimestampSeconds(Binder& binder) {
  binder.ExpectArguments(1, 1);
  binder.CoerceToNumber(0);
  if (IsIntegral(*binder.type(0))) return Simple<FromUnits<kMicrosPerSecond>>()(binder);
  binder.Cast(0, TimestampType());
  return {TimestampType(), binder.nullable(0), [](const Call& call) { return call.args[0]; }};
}

Timestamp FromUtc(Row& /*row*/, Timestamp time, Text zone) {
  return {ToLocal(time.micros, RequireTimeZone(zone))};
}

Timestamp ToUtc(Row& /*row*/, Timestamp time, Text zone) {
  return {FromLocal(time.micros, RequireTimeZone(zone))};
}

Kernel ConvertTimeZone(Binder& binder) {
  binder.ExpectArguments(2, 3);
  if (binder.size() == 2) {
    binder.AddArgument(StringConstant(binder.settings.zone_name));
    binder.Swap(1, 2);
    binder.Swap(0, 1);
  }
  for (const int arg : {0, 1, 2}) binder.Coerce(arg, arg < 2 ? arrow::utf8() : TimestampNtzType());
  return Rows(binder, TimestampNtzType(), [](Row&, Text from, Text to, int64_t local) {
    return ToLocal(FromLocal(local, RequireTimeZone(from)), RequireTimeZone(to));
  });
}

std::optional<int64_t> TruncateDays(int64_t days, Text unit) {
  const CivilDate date = ToCivil(days);
  if (unit == "week") return days - Weekday(days);
  if (unit == "month" || unit == "mon" || unit == "mm") return days - date.day + 1;
  if (unit == "quarter") return ToDays({date.year, date.month - ((date.month - 1) % 3), 1});
  if (unit == "year" || unit == "yyyy" || unit == "yy") return ToDays({date.year, 1, 1});
  return std::nullopt;
}

std::optional<Date> TruncateDate(Row& /*row*/, Date date, Text unit) {
  return TruncateDays(date.days, absl::AsciiStrToLower(unit)).transform([](int64_t days) {
    return Date{days};
  });
}

std::optional<Timestamp> TruncateTimestamp(Row& row, Text name, Timestamp time) {
  constexpr std::pair<Text, int64_t> kUnits[] = {
      {"hour", kMicrosPerHour}, {"minute", kMicrosPerMinute}, {"day", kMicrosPerDay},
      {"dd", kMicrosPerDay},    {"second", kMicrosPerSecond}, {"millisecond", kMicrosPerMilli},
      {"microsecond", 1}};
  const std::string unit = absl::AsciiStrToLower(name);
  const int64_t local = ToLocal(time.micros, row.zone);
  for (const auto& [spelling, size] : kUnits) {
    if (unit == spelling)
      return Timestamp{FromLocal(local - FloorModulo(local, size), row.zone, local - time.micros)};
  }
  return TruncateDays(FloorDivide(local, kMicrosPerDay), unit).transform([&](int64_t days) {
    return Timestamp{FromLocal(days * kMicrosPerDay, row.zone)};
  });
}

Text Format(Row& row, Timestamp time, Text pattern) {
  Compiled<DatetimePattern>(pattern).Format(time.micros, row.zone, row.text);
  return row.text;
}

Text FormatSeconds(Row& row, int64_t seconds, Text pattern) {
  return Format(row, *FromUnits<kMicrosPerSecond>(row, seconds), pattern);
}

// Reads a string by a pattern, or takes a date or a timestamp as it is. A bigint counts seconds.
Bind ParseAs(const TypePtr& type) {
  return [type](Binder& binder) {
    binder.ExpectArguments(1, 2);
    if (binder.size() == 1) binder.AddArgument(StringConstant("yyyy-MM-dd HH:mm:ss"));
    const bool is_text =
        binder.id(0) != arrow::Type::DATE32 && binder.id(0) != arrow::Type::TIMESTAMP;
    const bool is_ntz = type == TimestampNtzType();
    binder.Coerce(0, is_text ? arrow::utf8() : (is_ntz ? type : TimestampType()));
    binder.Coerce(1, arrow::utf8());
    if (is_ntz) binder.zone = absl::UTCTimeZone();
    return Rows(
        binder, type,
        [is_text, id = type->id()](Row& row, Value value, Text pattern) -> std::optional<int64_t> {
          const auto micros = is_text
                                  ? Compiled<DatetimePattern>(pattern).Parse(value.text(), row.zone)
                                  : value.integer();
          if (!micros) {
            return row.Reject(ErrorKind::kDateTime, "CANNOT_PARSE_TIMESTAMP",
                              "Text '{}' does not match the pattern '{}'. Use `try_to_timestamp` "
                              "to return NULL instead.",
                              value.text(), pattern);
          }
          if (id == arrow::Type::DATE32)
            return FloorDivide(ToLocal(*micros, row.zone), kMicrosPerDay);
          return id == arrow::Type::INT64 ? *micros / kMicrosPerSecond : *micros;
        });
  };
}

Timestamp Now(Row& row) { return {row.call.batch.timestamp_micros}; }
Date Today(Row& row) { return {FloorDivide(ToLocal(Now(row).micros, row.zone), kMicrosPerDay)}; }

Bind OfBatch(const Bind& bind) {
  return [bind](Binder& binder) {
    Kernel kernel = bind(binder);
    kernel.varies = Kernel::Varies::kByBatch;
    return kernel;
  };
}

}  // namespace

Functions DatetimeFunctions() {
  return {
      {"convert_timezone", ConvertTimeZone},
      {"current_date curdate", OfBatch(Simple<Today>())},
      {"current_timestamp now", OfBatch(Simple<Now>())},
      {"date_format", Simple<Format>()},
      {"date_from_unix_date", Simple<FromUnixDate>()},
      {"date_trunc", Simple<TruncateTimestamp>()},
      {"from_unixtime", Simple<FormatSeconds>({StringConstant("yyyy-MM-dd HH:mm:ss")})},
      {"from_utc_timestamp", Simple<FromUtc>()},
      {"timestamp_micros", FromWholeUnits<1>},
      {"timestamp_millis", FromWholeUnits<kMicrosPerMilli>},
      {"timestamp_seconds", TimestampSeconds},
      {"to_date", ParseAs(arrow::date32())},
      {"to_timestamp to_timestamp_ltz", ParseAs(TimestampType())},
      {"to_timestamp_ntz", ParseAs(TimestampNtzType())},
      {"to_utc_timestamp", Simple<ToUtc>()},
      {"trunc", Simple<TruncateDate>()},
      {"try_to_date", Try(ParseAs(arrow::date32()))},
      {"try_to_timestamp", Try(ParseAs(TimestampType()))},
      {"unix_date", Simple<ToUnixDate>()},
      {"unix_micros", Simple<ToUnits<1>>()},
      {"unix_millis", Simple<ToUnits<kMicrosPerMilli>>()},
      {"unix_seconds", Simple<ToUnits<kMicrosPerSecond>>()},
      {"unix_timestamp to_unix_timestamp", ParseAs(arrow::int64())},
  };
}

}  // namespace tailrace
