// Says in words why a running query gives no output.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "runtime/query_history.h"

namespace tailrace::monitor {

struct Stall {
  std::string cause;  // A fixed word, for programs.
  std::string explanation;
};

// Absent if the query has ended, or has had output in the last few seconds.
std::optional<Stall> ExplainStall(const RunSummary& run, int64_t now);

// Whether this input keeps the watermark from following the query's other inputs.
bool HoldsWatermark(const RunSummary& run, const RunSummary::EventClock& clock, int64_t now);

}  // namespace tailrace::monitor
