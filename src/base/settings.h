#pragma once

#include <string>
#include <string_view>

#include <absl/time/time.h>

#include "base/options.h"

namespace tailrace {

// An immutable view of a session's conf. Planning reads it; a running query keeps the copy that it
// started with.
struct Settings {
  Settings() = default;
  // Fails if a key that the engine interprets has a bad value.
  explicit Settings(Options values);

  // Every key, for those read once while planning.
  Options conf;

  bool ansi = true;
  bool case_sensitive = false;
  std::string zone_name = "UTC";
  absl::TimeZone zone = absl::UTCTimeZone();

  bool SameName(std::string_view a, std::string_view b) const;
};

// A region ("Europe/Budapest"), an offset ("+07:00", "GMT-8") or "Z". Fails with INVALID_TIMEZONE.
absl::TimeZone LoadTimeZone(std::string_view name);

}  // namespace tailrace
