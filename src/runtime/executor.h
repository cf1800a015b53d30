// What computes a query's batches: this process, or the hosts of a cluster. The batch loop decides
// each batch before, and records and publishes it after.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/figures.h"
#include "runtime/physical_plan.h"
#include "runtime/query_inputs.h"
#include "runtime/query_states.h"

namespace tailrace {

struct BatchOrder {
  BatchKey key;
  BatchPlan plan;
  int64_t previous_watermark = 0;
  std::map<std::string, std::optional<std::string>> starts;  // Each source's offset.
};

struct BatchOutcome {
  // Of the writers. A sink that does not stage has published its own.
  std::vector<std::string> results;
  std::vector<std::string> reject_results;
  std::vector<NumberedChunk> rows;  // If there is no sink.
  SavedStates changes;
  int64_t state_commit_micros = 0;
  std::array<int64_t, 3> rejected{};  // By RejectReason.
  std::array<std::string, 3> first_rejects;
  std::vector<Observation> observations;
  Figures figures;

  // Adds another host's.
  void Add(const BatchOutcome& other);
};

// They outlive the executor.
struct QueryParts {
  const plan::Query& query;
  PhysicalPlan& physical;
  QueryStates& states;
  const std::vector<std::unique_ptr<QueryInput>>& inputs;
  Sink* output;   // Null on a host whose rows go back to the coordinator.
  Sink* rejects;  // Null if they are not stored.
  const std::optional<Location>& state_folder;
  const std::atomic<bool>& cancelled;
};

class Executor {
 public:
  virtual ~Executor() = default;

  // Called once, before the first batch. Returns when, by the clock, a timer is next due.
  virtual int64_t Restore(const SavedStates& saved) = 0;
  // The inputs have been prepared. After a failure it must be destroyed.
  virtual BatchOutcome Run(const BatchOrder& order) = 0;
};

// With `peers`, it computes one host's share.
std::unique_ptr<Executor> MakeLocalExecutor(QueryParts parts, Resources resources, Peers* peers);

// The hosts of a cluster, as a query sees them.
struct Team {
  int workers;  // Of all hosts.
  std::function<std::unique_ptr<Executor>(const QueryParts&)> open;
};

}  // namespace tailrace
