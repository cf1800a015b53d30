#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "pipelines/event_log.h"
#include "pipelines/planner.h"

namespace tailrace::pipelines {

// What one batch or one computation of a flow has done.
struct Work {
  int64_t rows = 0;
  int64_t micros = 0;
  std::map<std::string, std::vector<int64_t>> observed;  // See Enforce.
};

// Keeps an update's status, and makes events and lines of text from its changes. Flows are known by
// their position in the plan. Thread-safe, but only one thread may call the Take functions.
class Reporter {
 public:
  Reporter(const Plan& plan, PipelineStatus status);

  const std::shared_ptr<SharedStatus>& status() const { return status_; }

  void SetUpdateState(const std::string& state, const std::string& message);
  // RETRYING and FAILED take the message as the flow's error.
  void SetState(size_t flow, const std::string& state, const std::string& message = "");
  void Add(size_t flow, const Work& work);
  void CountViolation(size_t flow, const std::string& expectation);

  // What has happened since the last call. Counts are summed, so that these stay few however many
  // batches run. With `with_counts`, the flows that have moved rows get a line too.
  std::vector<std::string> TakeLines(bool with_counts);
  std::vector<Event> TakeEvents();

 private:
  std::string LineOf(size_t flow, const std::string& message);
  void NoteCounts(size_t flow);

  const Plan& plan_;
  const std::shared_ptr<SharedStatus> status_;
  std::vector<FlowStatus>& flows_;
  size_t name_width_ = 0;
  std::vector<FlowStatus> logged_;
  std::vector<int64_t> shown_rows_;
  std::vector<std::string> lines_;
  std::vector<Event> events_;
};

}  // namespace tailrace::pipelines
