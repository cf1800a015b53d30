#pragma once

#include <cstdint>
#include <optional>

#include "base/clock.h"

namespace tailrace::cli {

struct RetryPolicy {
  std::optional<int64_t> most = 0;  // Absent for no limit.
  int64_t interval_micros = 30 * kMicrosPerSecond;
};

}  // namespace tailrace::cli
