#pragma once

#include <optional>

#include "cluster/cluster.h"
#include "cluster/plan_record.h"
#include "runtime/executor.h"

namespace tailrace::cluster {

// What the hosts need to know of a query, beside its parts.
struct SpreadSpec {
  PlanRecord plan;
  std::optional<Fields> table_fields;
  Options conf;
  OutputMode mode;
};

// The team's executor has every host run each batch, and adds up what they report. It refuses a
// folder that the hosts do not share.
Team TeamFor(Cluster& cluster, SpreadSpec spec);

}  // namespace tailrace::cluster
