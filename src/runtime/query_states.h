#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "runtime/checkpoint.h"
#include "runtime/physical_plan.h"

namespace tailrace {

using SavedStates = std::map<std::string, SavedState>;

// Ties a query's stateful operators to the states in its checkpoint.
class QueryStates {
 public:
  QueryStates(std::vector<PhysicalPlan::Stateful> operators, const std::optional<Location>& folder,
              const Options& conf, Resources resources, Share share = {});

  // The error if the checkpoint has state that no operator would keep.
  std::optional<Error> FindMismatch(const Checkpoint& checkpoint) const;
  // The operators' states. As in Spark, a mismatch is thrown only here, at the first batch.
  SavedStates SavedIn(const Checkpoint& checkpoint) const;
  void Restore(const SavedStates& saved);
  // How many keys of each state this process holds.
  std::map<std::string, int64_t> CountKeys() const;
  // Writes the changes, for Checkpoint::AddChanges. Any thread may call it.
  SavedStates Commit();
  bool empty() const { return entries_.empty(); }

  // Whether some operator would evict or emit if the query's watermark moved like this.
  bool WouldAct(int64_t from, int64_t to) const;
  bool HasTimers() const;
  // When, by the clock, some operator's timer is next due.
  int64_t NextTimer() const;

 private:
  struct Entry {
    StatefulOperator* op;
    std::string id;
  };

  std::vector<Entry> entries_;
  ThreadPool& pool_;
};

}  // namespace tailrace
