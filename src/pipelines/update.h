#pragma once

#include <functional>
#include <string>

#include "pipelines/graph.h"
#include "pipelines/graphs.h"
#include "pipelines/update_request.h"

namespace tailrace::pipelines {

// Settings for what the protocol has no field for.
inline constexpr const char* kNameKey = "spark.tailrace.pipelines.name";
inline constexpr const char* kContinuousKey = "spark.tailrace.pipelines.continuous";

// Who an update reports to. Both are called on the thread that runs it.
struct Caller {
  std::function<void(const std::string& line)> show;
  std::function<bool()> wants_stop;
};

// Checks the graph and, unless the request is dry, runs it. Returns when every flow has ended, and
// throws if the graph is invalid or a flow has failed. `owner` lends its functions.
void RunUpdate(const Graph& graph, const UpdateRequest& request, const std::string& storage,
               Session& owner, Graphs& graphs, const Caller& caller);

}  // namespace tailrace::pipelines
