#pragma once

#include <cstdint>

namespace tailrace {

inline constexpr int64_t kMicrosPerMilli = 1000;
inline constexpr int64_t kMicrosPerSecond = 1'000'000;
inline constexpr int64_t kMicrosPerDay = 86'400 * kMicrosPerSecond;

// Wall-clock time behind an interface, so that tests can set it.
class Clock {
 public:
  virtual ~Clock() = default;
  // Microseconds since the epoch.
  virtual int64_t Now() const = 0;
};

const Clock& SystemClock();

// Division and remainder that round down, as times before 1970 need. `divisor` is positive.
constexpr int64_t FloorDivide(int64_t value, int64_t divisor) {
  return (value / divisor) - (value % divisor < 0 ? 1 : 0);
}
constexpr int64_t FloorModulo(int64_t value, int64_t divisor) {
  const int64_t remainder = value % divisor;
  return remainder < 0 ? remainder + divisor : remainder;
}

}  // namespace tailrace
