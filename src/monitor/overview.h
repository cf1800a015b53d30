#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "monitor/retries.h"
#include "pipelines/status.h"
#include "runtime/query_history.h"

namespace tailrace::monitor {

struct ProcessUsage {
  int64_t resident_bytes = 0;
  int64_t open_files = 0;
  double cpu_seconds = 0;

  static ProcessUsage Measure();
};

// All that is shown of an engine, at one moment. The API and the metrics are two views of it.
struct Overview {
  int64_t now = 0;
  int64_t started_at = 0;
  std::string job;  // Empty for a server.
  Retries retries;
  ProcessUsage process;
  int64_t budget_bytes = 0;
  int64_t budget_used_bytes = 0;
  std::vector<QuerySummary> queries;
  std::vector<pipelines::PipelineStatus> pipelines;
};

inline constexpr std::array kQueryStates = {"running", "finished", "stopped", "failed"};
// One of those.
std::string_view StateOf(const RunSummary& run);

}  // namespace tailrace::monitor
