// What an update of a pipeline has done so far.
#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

namespace tailrace::pipelines {

struct ExpectationCount {
  std::string name;
  std::string action;  // "warn", "drop" or "fail".
  int64_t passed = 0;
  int64_t failed = 0;
};

struct FlowStatus {
  std::string name;    // A streaming flow's query has this name too.
  std::string target;  // A table or a sink. Several flows may share one.
  std::string kind;    // Of the target: "streaming table", "materialized view" or "sink".
  std::vector<std::string> inputs;  // The targets of this pipeline that it reads.
  // QUEUED, RUNNING, RETRYING or IDLE; then COMPLETED, UNCHANGED, FAILED, SKIPPED, STOPPED or
  // EXCLUDED.
  std::string state = "QUEUED";
  int64_t rows = 0;         // Written.
  int64_t busy_micros = 0;  // Spent in batches.
  int retries = 0;
  std::string error;  // The latest.
  std::vector<ExpectationCount> expectations;
};

struct PipelineStatus {
  std::string name;
  std::string storage;
  bool continuous = false;
  bool active = true;
  int64_t started_micros = 0;
  std::vector<FlowStatus> flows;  // Each after those that it reads.
};

// A status that an update changes while others read it.
struct SharedStatus {
  std::mutex mutex;
  PipelineStatus value;
};

}  // namespace tailrace::pipelines
