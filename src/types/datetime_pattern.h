#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <absl/time/time.h>

namespace tailrace {

// A compiled Spark datetime pattern, such as "yyyy-MM-dd HH:mm". Thread-safe. For dates and
// timestamp_ntz, pass UTC as the zone.
class DatetimePattern {
 public:
  // Fails with Spark's error class if the pattern is not valid.
  explicit DatetimePattern(std::string_view pattern);

  // Microseconds since the epoch. `zone` applies if the text names none.
  std::optional<int64_t> Parse(std::string_view text, absl::TimeZone zone) const;
  void Format(int64_t micros, absl::TimeZone zone, std::string& out) const;

 private:
  struct Steps;
  std::shared_ptr<const Steps> steps_;
};

}  // namespace tailrace
