#pragma once

#include <cstdint>
#include <expected>
#include <string_view>

#include "types/types.h"

namespace tailrace {

enum class IntervalProblem : uint8_t { kShape, kRange };

// The months or microseconds of "1-2", "-1 02:03:04.5" or "INTERVAL '1 02' DAY TO HOUR". The text
// has exactly the fields from the first unit to the last.
std::expected<int64_t, IntervalProblem> ParseAnsiInterval(std::string_view text,
                                                          IntervalUnits units);

}  // namespace tailrace
