#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "runtime/checkpoint.h"
#include "runtime/physical_plan.h"

namespace tailrace {

// Ties a query's stateful operators to the states in its checkpoint.
class QueryStates {
 public:
  QueryStates(std::vector<PhysicalPlan::Stateful> operators, Checkpoint& checkpoint,
              const Options& conf, Resources resources);

  // Loads the states, the first time. Fails if the checkpoint has state that no operator would
  // keep: as in Spark, that is found out at the first batch.
  void EnsureRestored();
  // Writes the changes, for Checkpoint::AddChanges. Any thread may call it.
  std::map<std::string, SavedState> Commit();
  bool empty() const { return entries_.empty(); }

  // Whether some operator would evict or emit if the query's watermark moved like this.
  bool WouldAct(int64_t from, int64_t to) const;
  // When, by the clock, some operator's timer is next due.
  int64_t NextTimer();

 private:
  struct Entry {
    StatefulOperator* op;
    std::string id;
  };

  std::optional<Error> FindMismatch() const;

  std::vector<Entry> entries_;
  Checkpoint& checkpoint_;
  ThreadPool& pool_;
  bool restored_ = false;
};

}  // namespace tailrace
