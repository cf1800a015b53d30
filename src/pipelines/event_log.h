#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipelines/status.h"
#include "session/session.h"

namespace tailrace::pipelines {

// One row of the event log.
struct Event {
  int64_t micros = 0;
  std::string type;  // "update", "flow", "progress" or "expectation".
  std::string flow;
  std::string target;
  std::string state;
  std::string message;
  // Since the flow's last event of the same type.
  std::optional<int64_t> rows;
  std::optional<int64_t> busy_micros;
  std::optional<ExpectationCount> expectation;
};

// Appends to the Delta table at `folder`. With a pipeline's name, that is also the table
// event_log.<name>.
void AppendEvents(Session& session, const Location& folder, const std::string& pipeline,
                  const std::string& update_id, const std::vector<Event>& events);

}  // namespace tailrace::pipelines
