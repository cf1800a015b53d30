// Text to dates, timestamps and calendar intervals.
#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "types/calendar.h"
#include "types/text.h"
#include "types/text_scanner.h"

namespace tailrace {
namespace {

// A year, then optionally a month and a day. Text may follow only after all three.
[[gnu::always_inline]] inline bool ScanDate(TextScanner& scanner, size_t year_digits,
                                            int64_t& days) {
  CivilDate date = {0, 1, 1};
  const bool negative = scanner.Sign();
  if (!scanner.Number(4, year_digits, date.year)) return false;
  if (negative) date.year = -date.year;
  if (!scanner.done() && !(scanner.Accept('-') && scanner.Number(1, 2, date.month))) return false;
  if (!scanner.done() && !(scanner.Accept('-') && scanner.Number(1, 2, date.day))) return false;
  if (!IsValid(date)) return false;
  days = ToDays(date);
  return scanner.done() || scanner.rest()[0] == ' ' || scanner.rest()[0] == 'T';
}

// An hour, then optionally minutes, seconds and a fraction. A zone may follow only after seconds.
[[gnu::always_inline]] inline bool ScanTime(TextScanner& scanner, int64_t& micros) {
  int hour = 0;
  int minute = 0;
  int second = 0;
  if (!scanner.Number(1, 2, hour)) return false;
  if (!scanner.done() && !(scanner.Accept(':') && scanner.Number(1, 2, minute))) return false;
  if (!scanner.done() && !(scanner.Accept(':') && scanner.Number(1, 2, second))) return false;
  micros = (hour * kMicrosPerHour) + (minute * kMicrosPerMinute) + (second * kMicrosPerSecond);
  if (scanner.Accept('.')) micros += scanner.FractionMicros();
  return hour < 24 && minute < 60 && second < 60;
}

// The usual ways to end a timestamp, which need no zone to be looked up.
bool ScanPlainOffset(std::string_view name, int64_t& micros) {
  micros = 0;
  if (name == "Z") return true;
  if (name.size() != 6 || (name[0] != '+' && name[0] != '-')) return false;
  TextScanner scanner(name.substr(1));
  int hours = 0;
  int minutes = 0;
  if (!scanner.Number(2, 2, hours) || !scanner.Accept(':') || !scanner.Number(2, 2, minutes) ||
      hours > 17 || minutes > 59) {
    return false;
  }
  micros = ((hours * kMicrosPerHour) + (minutes * kMicrosPerMinute)) * (name[0] == '-' ? -1 : 1);
  return true;
}

// Scans a date and a time, and leaves the zone's name.
[[gnu::always_inline]] inline bool ScanTimestamp(TextScanner& scanner, int64_t& days,
                                                 int64_t& time) {
  if (!ScanDate(scanner, 6, days)) return false;
  if (scanner.done()) return true;
  scanner.Take(1);
  return ScanTime(scanner, time);
}

// "yyyy-MM-dd HH:mm:ss", with a space or a T, whose fixed places need no scanning.
bool ScanUsualTimestamp(TextScanner& scanner, int64_t& days, int64_t& time) {
  const std::string_view text = scanner.rest();
  if (text.size() < 19 || text[4] != '-' || text[7] != '-' ||
      (text[10] != 'T' && text[10] != ' ') || text[13] != ':' || text[16] != ':')
    return false;
  bool all_digits = true;
  const auto pair = [&](size_t at) {
    const auto tens = static_cast<unsigned>(text[at] - '0');
    const auto ones = static_cast<unsigned>(text[at + 1] - '0');
    all_digits &= std::max(tens, ones) < 10;
    return static_cast<int>((10 * tens) + ones);
  };
  const CivilDate date = {(100 * pair(0)) + pair(2), pair(5), pair(8)};
  const int hour = pair(11);
  const int minute = pair(14);
  const int second = pair(17);
  if (!all_digits || hour >= 24 || minute >= 60 || second >= 60 || !IsValid(date)) return false;
  days = ToDays(date);
  time = (hour * kMicrosPerHour) + (minute * kMicrosPerMinute) + (second * kMicrosPerSecond);
  scanner.Take(19);
  if (scanner.Accept('.')) time += scanner.FractionMicros();
  return true;
}

// Spark takes a time alone to be today's.
std::optional<int64_t> ParseTimeOfToday(std::string_view text, absl::TimeZone zone) {
  TextScanner scanner(text);
  int64_t time = 0;
  if (!(scanner.Accept('T') || text.contains(':')) || !ScanTime(scanner, time)) return std::nullopt;
  const auto named = scanner.done() ? zone : FindTimeZone(TrimControls(scanner.rest()));
  if (!named) return std::nullopt;
  const int64_t today = FloorDivide(ToLocal(SystemClock().Now(), *named), kMicrosPerDay);
  return FromLocal((today * kMicrosPerDay) + time, *named);
}

}  // namespace

std::optional<int32_t> ParseDate(std::string_view text) {
  TextScanner scanner(TrimControls(text));
  int64_t days = 0;
  if (!ScanDate(scanner, 7, days) || days != static_cast<int32_t>(days)) return std::nullopt;
  return static_cast<int32_t>(days);
}

std::optional<int64_t> ParseTimestamp(std::string_view text, absl::TimeZone zone) {
  text = TrimControls(text);
  TextScanner scanner(text);
  int64_t days = 0;
  int64_t time = 0;
  if (!ScanUsualTimestamp(scanner, days, time) && !ScanTimestamp(scanner, days, time))
    return ParseTimeOfToday(text, zone);
  if (!scanner.done()) {
    if (int64_t offset = 0; ScanPlainOffset(scanner.rest(), offset))
      return CombineDayAndTime(days, time - offset);
    const auto named = FindTimeZone(TrimControls(scanner.rest()));
    if (!named) return std::nullopt;
    zone = *named;
  }
  const auto local = CombineDayAndTime(days, time);
  return local ? std::optional(FromLocal(*local, zone)) : std::nullopt;
}

std::optional<int64_t> ParseTimestampNtz(std::string_view text, bool allow_zone) {
  TextScanner scanner(TrimControls(text));
  int64_t days = 0;
  int64_t time = 0;
  if (!ScanTimestamp(scanner, days, time)) return std::nullopt;
  if (!scanner.done() && !(allow_zone && FindTimeZone(TrimControls(scanner.rest())))) return {};
  return CombineDayAndTime(days, time);
}

std::optional<CalendarInterval> ParseCalendarInterval(std::string_view text) {
  struct Unit {
    std::string_view name;
    int part;  // Months, days or microseconds.
    int64_t size;
  };
  static constexpr Unit kUnits[] = {{"year", 0, 12},
                                    {"month", 0, 1},
                                    {"week", 1, 7},
                                    {"day", 1, 1},
                                    {"hour", 2, kMicrosPerHour},
                                    {"minute", 2, kMicrosPerMinute},
                                    {"second", 2, kMicrosPerSecond},
                                    {"millisecond", 2, kMicrosPerMilli},
                                    {"microsecond", 2, 1}};
  const std::string lower = absl::AsciiStrToLower(TrimControls(text));
  TextScanner scanner(lower);
  if (lower.starts_with("interval ")) scanner.Take(9);
  Int128 parts[3] = {};
  do {
    scanner.TakeWhile(absl::ascii_isspace);
    const bool negative = scanner.Sign();
    scanner.TakeWhile(absl::ascii_isspace);
    int64_t count = 0;
    const bool has_count = scanner.Number(1, 18, count);
    const bool has_fraction = scanner.Accept('.');
    const int64_t fraction = has_fraction ? scanner.FractionMicros(9) : 0;
    if (!(has_count || has_fraction) || scanner.TakeWhile(absl::ascii_isspace).empty()) return {};
    std::string_view name = scanner.TakeWhile(absl::ascii_isalpha);
    if (name.ends_with('s')) name.remove_suffix(1);
    const Unit* unit = std::ranges::find(kUnits, name, &Unit::name);
    if (unit == std::end(kUnits) || (has_fraction && name != "second")) return std::nullopt;
    parts[unit->part] +=
        ((static_cast<Int128>(count) * unit->size) + fraction) * (negative ? -1 : 1);
  } while (!scanner.done());
  const CalendarInterval interval = {static_cast<int32_t>(parts[0]), static_cast<int32_t>(parts[1]),
                                     static_cast<int64_t>(parts[2])};
  if (interval.months != parts[0] || interval.days != parts[1] || interval.micros != parts[2]) {
    return std::nullopt;
  }
  return interval;
}

}  // namespace tailrace
