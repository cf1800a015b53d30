#include "types/datetime_pattern.h"

#include <vector>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <fmt/format.h>

#include "base/error.h"
#include "types/calendar.h"
#include "types/text.h"
#include "types/text_scanner.h"

namespace tailrace {
namespace {

constexpr char kLiteral = '\'';

struct Step {
  char letter;  // A pattern letter, a bracket or kLiteral.
  int count = 1;
  std::string literal;
  // Digits that a number of varying width leaves for the fixed ones right after it: yyyyMMdd.
  size_t reserved = 0;

  bool IsNumber() const {
    return std::string_view("ydDhHkKms").contains(letter) ||
           (std::string_view("MLQq").contains(letter) && count <= 2);
  }
  bool IsFixedWidth() const { return IsNumber() && count == (letter == 'D' ? 3 : 2); }
};

[[noreturn]] void FailPattern(std::string_view condition, std::string_view pattern) {
  Fail(ErrorKind::kRuntime, condition,
       "Unrecognized datetime pattern: '{}'. See Spark's guide to datetime patterns.", pattern);
}

void CheckLetter(const Step& step, std::string_view pattern) {
  static constexpr std::pair<std::string_view, int> kLongestRuns[] = {
      {"aF", 1}, {"dhHkKmsV", 2}, {"D", 3}, {"GMLEQqzO", 4}, {"XxZ", 5}, {"y", 6}, {"S", 9}};
  if (step.letter == 'z' && step.count == 4) Refuse("full time zone names (zzzz) in patterns");
  for (const auto& [letters, longest] : kLongestRuns) {
    if (letters.contains(step.letter) && step.count <= longest) return;
  }
  // The letters that Spark 2 accepted.
  FailPattern(std::string_view("GyYMLwWDdFEuaHkKhmsSzZ").contains(step.letter)
                  ? "INCONSISTENT_BEHAVIOR_CROSS_VERSION.DATETIME_PATTERN_RECOGNITION"
                  : "INVALID_DATETIME_PATTERN.WITH_SUGGESTION",
              pattern);
}

std::vector<Step> Compile(std::string_view pattern) {
  std::vector<Step> steps;
  int open = 0;
  for (TextScanner scanner(pattern); !scanner.done();) {
    const char c = scanner.rest()[0];
    if (absl::ascii_isalpha(c)) {
      const size_t count = scanner.TakeWhile([c](char next) { return next == c; }).size();
      CheckLetter(steps.emplace_back(c, static_cast<int>(count)), pattern);
    } else if (scanner.Accept('\'')) {
      std::string text;
      while (true) {
        text += scanner.TakeWhile([](char next) { return next != '\''; });
        if (!scanner.Accept('\'')) FailPattern("INVALID_DATETIME_PATTERN.WITH_SUGGESTION", pattern);
        if (!scanner.Accept('\'')) break;
        text += '\'';
      }
      steps.emplace_back(kLiteral, 1, text.empty() ? "'" : text);
    } else {
      open += static_cast<int>(c == '[') - static_cast<int>(c == ']');
      if (open < 0 || c == '{' || c == '}' || c == '#') {
        FailPattern("INVALID_DATETIME_PATTERN.WITH_SUGGESTION", pattern);
      }
      steps.emplace_back(c == '[' || c == ']' ? c : kLiteral, 1, std::string(scanner.Take(1)));
    }
  }
  for (size_t i = steps.size(); i-- > 1;) {
    if (steps[i].IsFixedWidth()) steps[i - 1].reserved = steps[i].reserved + steps[i].count;
  }
  return steps;
}

// What parsing has found so far.
struct Parsed {
  int64_t year = 1970;
  int64_t month = -1;
  int64_t day = -1;
  int64_t day_of_year = -1;
  int64_t hour = 0;
  int64_t minute = 0;
  int64_t second = 0;
  int64_t micros = 0;
  int64_t afternoon = -1;
  int64_t era = 1;
  bool twelve_hour = false;
  std::optional<int64_t> offset;
  absl::TimeZone zone;
};

bool AcceptText(TextScanner& scanner, std::string_view text) {
  if (!absl::StartsWithIgnoreCase(scanner.rest(), text)) return false;
  scanner.Take(text.size());
  return true;
}

std::string_view NameFor(std::string_view full, const Step& step) {
  return step.count == 4 ? full : full.substr(0, 3);
}

bool ParseName(TextScanner& scanner, const Step& step, std::span<const std::string_view> names,
               int64_t first, int64_t& value) {
  for (size_t i = 0; i < names.size(); ++i) {
    value = first + static_cast<int64_t>(i);
    if (AcceptText(scanner, NameFor(names[i], step))) return true;
  }
  return false;
}

bool ParseNumber(TextScanner& scanner, const Step& step, Parsed& parsed) {
  const bool is_year = step.letter == 'y' && step.count != 2;
  const bool has_sign = is_year && scanner.rest().find_first_of("+-") == 0;
  const bool negative = has_sign && scanner.Sign();
  size_t most = step.count;
  if (!step.IsFixedWidth() && (step.count < 4 || has_sign)) {
    const size_t digits = TextScanner(scanner).Digits().size();
    most = std::min<size_t>(digits - std::min(digits, step.reserved), 9);
  }
  int64_t value = 0;
  if (!scanner.Number(step.count, most, value)) return false;
  const auto set = [&](int64_t& field, int64_t least, int64_t greatest, int64_t period) {
    field = value % period;
    return value >= least && value <= greatest;
  };
  parsed.twelve_hour |= step.letter == 'h' || step.letter == 'K';
  switch (step.letter) {
    case 'y':
      parsed.year = (negative ? -value : value) + (is_year ? 0 : 2000);
      return true;
    case 'M':
    case 'L':
      return set(parsed.month, 1, 12, 13);
    case 'd':
      return set(parsed.day, 1, 31, 32);
    case 'D':
      return set(parsed.day_of_year, 1, 366, 367);
    case 'H':
      return set(parsed.hour, 0, 23, 24);
    case 'k':
      return set(parsed.hour, 1, 24, 24);
    case 'h':
      return set(parsed.hour, 1, 12, 12);
    case 'K':
      return set(parsed.hour, 0, 11, 12);
    case 'm':
      return set(parsed.minute, 0, 59, 60);
    default:
      return set(parsed.second, 0, 59, 60);
  }
}

// How X, x and Z spell an offset.
struct OffsetStyle {
  explicit OffsetStyle(const Step& step)
      : zulu(step.letter == 'X' || (step.letter == 'Z' && step.count == 5)),
        colons(step.count == 5 || (step.count == 3 && step.letter != 'Z')),
        optional_minutes(step.count == 1 && step.letter != 'Z'),
        optional_seconds(step.count >= 4) {}
  bool zulu, colons, optional_minutes, optional_seconds;
};

bool ParseOffset(TextScanner& scanner, OffsetStyle style, Parsed& parsed) {
  parsed.offset = 0;
  if (style.zulu && AcceptText(scanner, "Z")) return true;
  if (scanner.rest().find_first_of("+-") != 0) return false;
  const bool negative = scanner.Sign();
  const auto part = [&](int64_t& value) {
    TextScanner ahead = scanner;
    int64_t number = 0;
    if ((style.colons && !ahead.Accept(':')) || !ahead.Number(2, 2, number) || number > 59) {
      return false;
    }
    scanner = ahead;
    value = number;
    return true;
  };
  int64_t hours = 0;
  int64_t minutes = 0;
  int64_t seconds = 0;
  if (!scanner.Number(2, 2, hours) || (!part(minutes) && !style.optional_minutes)) return false;
  if (style.optional_seconds) part(seconds);
  seconds += (hours * 3600) + (minutes * 60);
  parsed.offset = (negative ? -seconds : seconds) * kMicrosPerSecond;
  return seconds <= 18 * 3600;
}

bool ParseZone(TextScanner& scanner, const Step& step, Parsed& parsed) {
  // Java reads these abbreviations as the regions that use them.
  static constexpr std::pair<std::string_view, std::string_view> kAbbreviations[] = {
      {"EST", "America/New_York"}, {"EDT", "America/New_York"},    {"CDT", "America/Chicago"},
      {"MST", "America/Denver"},   {"MDT", "America/Denver"},      {"CEST", "Europe/Paris"},
      {"BST", "Europe/London"},    {"PDT", "America/Los_Angeles"}, {"EEST", "Europe/Bucharest"}};
  std::string_view name = scanner.TakeWhile(
      [](char c) { return absl::ascii_isalnum(c) || std::string_view("/_+-:").contains(c); });
  for (const auto& [abbreviation, region] : kAbbreviations) {
    if (step.letter == 'z' && name == abbreviation) name = region;
  }
  const auto zone = FindTimeZone(name);
  if (zone) parsed.zone = *zone;
  return zone.has_value();
}

bool ParseStep(TextScanner& scanner, const Step& step, Parsed& parsed) {
  static constexpr std::string_view kHalves[] = {"AM", "PM"};
  static constexpr std::string_view kEras[] = {"BC", "AD"};
  switch (step.letter) {
    case kLiteral:
      return AcceptText(scanner, step.literal);
    case 'S': {
      const size_t before = scanner.rest().size();
      parsed.micros = scanner.FractionMicros(step.count);
      return scanner.rest().size() < before;
    }
    case 'a':
      return ParseName(scanner, step, kHalves, 0, parsed.afternoon);
    case 'G':
      return ParseName(scanner, step, kEras, 0, parsed.era);
    case 'Z':
    case 'X':
    case 'x':
      if (step.letter != 'Z' || step.count != 4) {
        return ParseOffset(scanner, OffsetStyle(step), parsed);
      }
      [[fallthrough]];
    case 'V':
    case 'z':
    case 'O':
      return ParseZone(scanner, step, parsed);
    case 'E':
    case 'F':
    case 'Q':
    case 'q':
      Fail(ErrorKind::kRuntime, "INCONSISTENT_BEHAVIOR_CROSS_VERSION.DATETIME_PATTERN_RECOGNITION",
           "The datetime pattern letter '{}' can format but cannot parse.", step.letter);
    default:
      return step.IsNumber() ? ParseNumber(scanner, step, parsed)
                             : ParseName(scanner, step, kMonthNames, 1, parsed.month);
  }
}

std::optional<int64_t> Resolve(Parsed parsed) {
  if (parsed.era == 0) parsed.year = 1 - parsed.year;
  CivilDate date = {parsed.year, static_cast<int>(std::abs(parsed.month)),
                    static_cast<int>(std::abs(parsed.day))};
  if (parsed.day_of_year > 0) {
    date = ToCivil(ToDays({parsed.year, 1, 1}) + parsed.day_of_year - 1);
    if (date.year != parsed.year || (parsed.month > 0 && parsed.month != date.month) ||
        (parsed.day > 0 && parsed.day != date.day)) {
      return std::nullopt;
    }
  }
  if (parsed.twelve_hour && parsed.afternoon == 1) parsed.hour += 12;
  if (!IsValid(date) || (parsed.afternoon >= 0 && parsed.afternoon != parsed.hour / 12)) return {};
  const auto local = CombineDayAndTime(ToDays(date), (parsed.hour * kMicrosPerHour) +
                                                         (parsed.minute * kMicrosPerMinute) +
                                                         (parsed.second * kMicrosPerSecond) +
                                                         parsed.micros - parsed.offset.value_or(0));
  return !local || parsed.offset ? local : FromLocal(*local, parsed.zone);
}

void FormatOffset(const Step& step, int64_t offset, std::string& out) {
  const bool localised = step.letter == 'O' || (step.letter == 'Z' && step.count == 4);
  OffsetStyle style(step);
  style.colons |= localised;
  if (localised) out += "GMT";
  if (offset == 0 && (localised || style.zulu)) {
    if (!localised) out += 'Z';
    return;
  }
  const int64_t seconds = std::abs(offset) / kMicrosPerSecond;
  const std::string_view separator = style.colons ? ":" : "";
  AppendInteger(seconds / 3600, out += offset < 0 ? '-' : '+',
                localised && step.count == 1 ? 1 : 2);
  if (style.optional_minutes && seconds / 60 % 60 == 0) return;
  AppendInteger(seconds / 60 % 60, out += separator, 2);
  if (style.optional_seconds && seconds % 60 != 0) AppendInteger(seconds % 60, out += separator, 2);
}

int64_t NumberFor(const Step& step, int64_t days, CivilDate date, int64_t time) {
  const int64_t hour = time / kMicrosPerHour;
  switch (step.letter) {
    case 'y':
      return step.count == 2 ? FloorModulo(date.year, 100) : date.year;
    case 'M':
    case 'L':
      return date.month;
    case 'Q':
    case 'q':
      return (date.month + 2) / 3;
    case 'd':
      return date.day;
    case 'D':
      return days - ToDays({date.year, 1, 1}) + 1;
    case 'F':
      return ((date.day - 1) / 7) + 1;
    case 'H':
      return hour;
    case 'k':
      return ((hour + 23) % 24) + 1;
    case 'h':
      return ((hour + 11) % 12) + 1;
    case 'K':
      return hour % 12;
    case 'm':
      return time / kMicrosPerMinute % 60;
    default:
      return time / kMicrosPerSecond % 60;
  }
}

}  // namespace

struct DatetimePattern::Steps : std::vector<Step> {};

DatetimePattern::DatetimePattern(std::string_view pattern)
    : steps_(std::make_shared<Steps>(Compile(pattern))) {}

std::optional<int64_t> DatetimePattern::Parse(std::string_view text, absl::TimeZone zone) const {
  TextScanner scanner(text);
  Parsed parsed{.zone = zone};
  // Where each open optional section began.
  std::vector<std::pair<TextScanner, Parsed>> sections;
  for (auto step = steps_->begin(); step != steps_->end(); ++step) {
    if (step->letter == '[') {
      sections.emplace_back(scanner, parsed);
    } else if (step->letter == ']') {
      sections.pop_back();
    } else if (!ParseStep(scanner, *step, parsed)) {
      if (sections.empty()) return std::nullopt;
      std::tie(scanner, parsed) = sections.back();
      sections.pop_back();
      for (int open = 1; open > 0 && step + 1 != steps_->end();) {
        ++step;
        open += static_cast<int>(step->letter == '[') - static_cast<int>(step->letter == ']');
      }
    }
  }
  return scanner.done() ? Resolve(parsed) : std::nullopt;
}

void DatetimePattern::Format(int64_t micros, absl::TimeZone zone, std::string& out) const {
  static constexpr std::string_view kOrdinals[] = {"1st", "2nd", "3rd", "4th"};
  const int64_t local = ToLocal(micros, zone);
  // The local time wraps around at the ends of the range.
  const auto offset = static_cast<int64_t>(__int128{local} - micros);
  const int64_t days = FloorDivide(local, kMicrosPerDay);
  const int64_t time = FloorModulo(local, kMicrosPerDay);
  const CivilDate date = ToCivil(days);
  for (const Step& step : *steps_) {
    const char letter = step.letter;
    if (letter == kLiteral) {
      out += step.literal;
    } else if (step.IsNumber() || letter == 'F') {
      if (letter == 'y' && step.count >= 4 && date.year >= kPowersOfTen[step.count]) out += '+';
      AppendInteger(NumberFor(step, days, date, time), out, step.count);
    } else if (letter == 'S') {
      const size_t start = out.size();
      AppendInteger(time % kMicrosPerSecond, out, 6);
      out.resize(start + step.count, '0');
    } else if (letter == 'M' || letter == 'L') {
      out += NameFor(kMonthNames[date.month - 1], step);
    } else if (letter == 'E') {
      out += NameFor(kWeekdayNames[Weekday(days)], step);
    } else if (letter == 'Q' || letter == 'q') {
      const int quarter = (date.month + 2) / 3;
      out += step.count == 3 ? fmt::format("Q{}", quarter)
                             : fmt::format("{} quarter", kOrdinals[quarter - 1]);
    } else if (letter == 'a') {
      out += time < 12 * kMicrosPerHour ? "AM" : "PM";
    } else if (letter == 'G') {
      if (step.count == 4) out += date.year > 0 ? "Anno Domini" : "Before Christ";
      if (step.count < 4) out += date.year > 0 ? "AD" : "BC";
    } else if ((letter == 'V' || letter == 'z') && zone.name().starts_with("Fixed/")) {
      FormatOffset({'X', 5}, offset, out);
    } else if (letter == 'V') {
      out += zone.name();
    } else if (letter == 'z') {
      out += zone.At(absl::FromUnixMicros(micros)).zone_abbr;
    } else if (letter != '[' && letter != ']') {
      FormatOffset(step, offset, out);
    }
  }
}

}  // namespace tailrace
