// The proleptic Gregorian calendar and time zones, over days and microseconds since the epoch.
// "Local" microseconds count wall-clock time as if it were UTC, as timestamp_ntz does.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include <absl/time/time.h>

#include "base/clock.h"

namespace tailrace {

inline constexpr int64_t kMicrosPerMinute = 60 * kMicrosPerSecond;
inline constexpr int64_t kMicrosPerHour = 60 * kMicrosPerMinute;

inline constexpr std::array<std::string_view, 12> kMonthNames = {
    "January", "February", "March",     "April",   "May",      "June",
    "July",    "August",   "September", "October", "November", "December"};
inline constexpr std::array<std::string_view, 7> kWeekdayNames = {
    "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"};

// std::chrono's years end at 32767, and Spark's do not.
struct CivilDate {
  int64_t year;
  int month;
  int day;
};

constexpr int DaysInMonth(int64_t year, int month) {
  if (month != 2) return 30 + ((month + (month / 8)) % 2);
  return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) ? 29 : 28;
}

constexpr bool IsValid(CivilDate date) {
  return date.month >= 1 && date.month <= 12 && date.day >= 1 &&
         date.day <= DaysInMonth(date.year, date.month);
}

// Both conversions count years from March, which puts the leap day last.
constexpr int64_t ToDays(CivilDate date) {
  const int64_t year = date.year - (date.month <= 2 ? 1 : 0);
  const int64_t leap_days = FloorDivide(year, 4) - FloorDivide(year, 100) + FloorDivide(year, 400);
  return (year * 365) + leap_days + (((153 * ((date.month + 9) % 12)) + 2) / 5) + date.day - 719469;
}

constexpr CivilDate ToCivil(int64_t days) {
  const int64_t quarter_days = (4 * (days + 719468)) + 3;
  const int64_t century = FloorDivide(quarter_days, 146097);
  const auto in_century = static_cast<int>(FloorModulo(quarter_days, 146097)) | 3;
  const int day_of_year = in_century % 1461 / 4;
  const int month = ((5 * day_of_year) + 2) / 153;
  return {(century * 100) + (in_century / 1461) + (month >= 10 ? 1 : 0), ((month + 2) % 12) + 1,
          day_of_year - (((153 * month) + 2) / 5) + 1};
}

// Monday is 0.
constexpr int Weekday(int64_t days) { return static_cast<int>(FloorModulo(days + 3, 7)); }
// A day that the target month lacks becomes its last.
int64_t AddMonths(int64_t days, int64_t months);
// Nullopt if it is outside the range of timestamps.
std::optional<int64_t> CombineDayAndTime(int64_t days, int64_t micros_of_day);

int64_t OffsetMicros(int64_t micros, absl::TimeZone zone);
int64_t ToLocal(int64_t micros, absl::TimeZone zone);
// A time that clocks skip moves forward. Of one that they repeat, the earlier is chosen, unless the
// later has `preferred_offset`.
int64_t FromLocal(int64_t local, absl::TimeZone zone, std::optional<int64_t> preferred_offset = {});
// As LoadTimeZone, for names in data: it also knows Java's short ids, and does not fail.
std::optional<absl::TimeZone> FindTimeZone(std::string_view name);
// The same, but it fails with INVALID_TIMEZONE.
absl::TimeZone RequireTimeZone(std::string_view name);

}  // namespace tailrace
