#include "types/calendar.h"

#include <algorithm>
#include <string>

#include <absl/container/flat_hash_map.h>

#include "base/error.h"
#include "base/settings.h"

namespace tailrace {
namespace {

const absl::TimeZone kUtc = absl::UTCTimeZone();

// Wraps at the very ends of the range, where a plain sum would be undefined.
int64_t Shift(int64_t micros, int64_t offset) {
  return static_cast<int64_t>(static_cast<uint64_t>(micros) + static_cast<uint64_t>(offset));
}

std::optional<absl::TimeZone> TryLoadTimeZone(std::string_view name) {
  static constexpr std::pair<std::string_view, std::string_view> kShortIds[] = {
      {"AET", "Australia/Sydney"},
      {"AST", "America/Anchorage"},
      {"BET", "America/Sao_Paulo"},
      {"BST", "Asia/Dhaka"},
      {"CST", "America/Chicago"},
      {"CTT", "Asia/Shanghai"},
      {"ECT", "Europe/Paris"},
      {"IST", "Asia/Kolkata"},
      {"JST", "Asia/Tokyo"},
      {"NST", "Pacific/Auckland"},
      {"PST", "America/Los_Angeles"},
      {"VST", "Asia/Ho_Chi_Minh"},
      {"ACT", "Australia/Darwin"},
      {"ART", "Africa/Cairo"},
      {"CAT", "Africa/Harare"},
      {"CNT", "America/St_Johns"},
      {"EAT", "Africa/Addis_Ababa"},
      {"MIT", "Pacific/Apia"},
      {"NET", "Asia/Yerevan"},
      {"PLT", "Asia/Karachi"},
      {"PNT", "America/Phoenix"},
      {"PRT", "America/Puerto_Rico"},
      {"SST", "Pacific/Guadalcanal"},
      {"AGT", "America/Argentina/Buenos_Aires"},
      {"IET", "America/Indiana/Indianapolis"}};
  for (const auto& [id, region] : kShortIds) {
    if (name == id) name = region;
  }
  try {
    return LoadTimeZone(name);
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

int64_t AddMonths(int64_t days, int64_t months) {
  const CivilDate date = ToCivil(days);
  months += (date.year * 12) + date.month - 1;
  const int64_t year = FloorDivide(months, 12);
  const int month = static_cast<int>(FloorModulo(months, 12)) + 1;
  return ToDays({year, month, std::min(date.day, DaysInMonth(year, month))});
}

std::optional<int64_t> CombineDayAndTime(int64_t days, int64_t micros_of_day) {
  const __int128 micros = (static_cast<__int128>(days) * kMicrosPerDay) + micros_of_day;
  if (micros != static_cast<int64_t>(micros)) return std::nullopt;
  return static_cast<int64_t>(micros);
}

int64_t OffsetMicros(int64_t micros, absl::TimeZone zone) {
  if (zone == kUtc) return 0;
  return zone.At(absl::FromUnixSeconds(FloorDivide(micros, kMicrosPerSecond))).offset *
         kMicrosPerSecond;
}

int64_t ToLocal(int64_t micros, absl::TimeZone zone) {
  return Shift(micros, OffsetMicros(micros, zone));
}

int64_t FromLocal(int64_t local, absl::TimeZone zone, std::optional<int64_t> preferred_offset) {
  if (zone == kUtc) return local;
  const int64_t seconds = FloorDivide(local, kMicrosPerSecond);
  const absl::TimeZone::TimeInfo info = zone.At(kUtc.At(absl::FromUnixSeconds(seconds)).cs);
  const auto offset_at = [&](absl::Time time) {
    return (seconds - absl::ToUnixSeconds(time)) * kMicrosPerSecond;
  };
  const bool later = info.kind == info.REPEATED && offset_at(info.post) == preferred_offset;
  return Shift(local, -offset_at(later ? info.post : info.pre));
}

std::optional<absl::TimeZone> FindTimeZone(std::string_view name) {
  constexpr size_t kLongestName = 40;
  constexpr size_t kMaxCached = 2048;
  if (name.size() > kLongestName) return std::nullopt;
  thread_local absl::flat_hash_map<std::string, std::optional<absl::TimeZone>> cache;
  if (const auto found = cache.find(name); found != cache.end()) return found->second;
  if (cache.size() >= kMaxCached) cache.clear();
  return cache[name] = TryLoadTimeZone(name);
}

absl::TimeZone RequireTimeZone(std::string_view name) {
  const auto known = FindTimeZone(name);
  return known ? *known : LoadTimeZone(name);
}

}  // namespace tailrace
