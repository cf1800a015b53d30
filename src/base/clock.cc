#include "base/clock.h"

#include <absl/time/clock.h>

namespace tailrace {

const Clock& SystemClock() {
  struct WallClock : Clock {
    int64_t Now() const override { return absl::ToUnixMicros(absl::Now()); }
  };
  static const WallClock kClock;
  return kClock;
}

}  // namespace tailrace
