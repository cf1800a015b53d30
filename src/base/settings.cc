#include "base/settings.h"

#include <optional>
#include <utility>
#include <vector>

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "base/error.h"

namespace tailrace {
namespace {

// Java's offset zones: an optional UTC, GMT or UT, then +h, +hh, +hhmm, +hh:mm or +hh:mm:ss.
std::optional<int> ParseOffsetSeconds(std::string_view text) {
  if (text == "Z") return 0;
  for (const std::string_view prefix : {"UTC", "GMT", "UT"}) {
    if (absl::ConsumePrefix(&text, prefix) && text.empty()) return 0;
  }
  const bool negative = absl::ConsumePrefix(&text, "-");
  if (!negative && !absl::ConsumePrefix(&text, "+")) return std::nullopt;
  std::vector<std::string_view> parts = absl::StrSplit(text, ':');
  if (parts.size() == 1 && text.size() % 2 == 0) parts = absl::StrSplit(text, absl::ByLength(2));
  int seconds = 0;
  int unit = 3600;
  for (const std::string_view part : parts) {
    unsigned value = 0;
    if (unit == 0 || !absl::SimpleAtoi(part, &value) || value > 59) return std::nullopt;
    seconds += static_cast<int>(value) * unit;
    unit /= 60;
  }
  if (seconds > 18 * 3600) return std::nullopt;
  return negative ? -seconds : seconds;
}

}  // namespace

absl::TimeZone LoadTimeZone(std::string_view name) {
  if (const auto seconds = ParseOffsetSeconds(name)) return absl::FixedTimeZone(*seconds);
  // Abseil would open any path given as a name.
  const bool is_region =
      !name.empty() && !name.starts_with('/') && name.find_first_of(".:") == std::string_view::npos;
  absl::TimeZone zone;
  if (!is_region || !absl::LoadTimeZone(name, &zone)) {
    Fail(ErrorKind::kDateTime, "INVALID_TIMEZONE",
         "The time zone '{}' is invalid. Use a region such as Europe/Budapest or an offset such as "
         "+07:00.",
         name);
  }
  return zone;
}

Settings::Settings(Options values)
    : conf(std::move(values)),
      ansi(conf.GetBool("spark.sql.ansi.enabled", true)),
      case_sensitive(conf.GetBool("spark.sql.caseSensitive", false)),
      zone_name(conf.Get("spark.sql.session.timeZone", "UTC")),
      zone(LoadTimeZone(zone_name)) {}

bool Settings::SameName(std::string_view a, std::string_view b) const {
  return case_sensitive ? a == b : absl::EqualsIgnoreCase(a, b);
}

}  // namespace tailrace
