#pragma once

#include <map>
#include <string>
#include <vector>

#include "pipelines/flow_catalog.h"
#include "pipelines/targets.h"

namespace tailrace::pipelines {

struct PlannedFlow {
  const Flow* flow;
  Target* target;
  std::string name;
  Options conf;  // All of it.
  Usage usage;
};

// A pipeline, checked as far as it can be without moving data. It cannot be copied or moved, since
// its parts point to each other.
struct Plan {
  // Fails with every problem that it finds. `owner` lends its functions and temporary views.
  Plan(const Graph& graph, const UpdateRequest& request, Session& owner,
       const StorageFolder& storage);
  Plan(const Plan&) = delete;

  Definitions definitions;
  std::map<std::string, std::vector<const Flow*>> flows_of;  // By the key of their dataset.
  Targets targets;
  std::vector<PlannedFlow> flows;  // Into tables and sinks, each after those that it reads.
  std::vector<const Output*> stored_views;
};

// A session with that conf, and another's functions and temporary views.
std::unique_ptr<Session> SessionFor(const Options& conf, Session& owner);

}  // namespace tailrace::pipelines
