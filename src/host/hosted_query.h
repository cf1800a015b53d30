#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "cluster/messages.h"
#include "operators/peers.h"

namespace tailrace::host {

// One host's share of one run of a query. It has no checkpoint of its own: all that it writes has a
// new name, and counts only once the coordinator has journalled it.
class HostedQuery {
 public:
  HostedQuery(Resources resources, Share share, Peers::Post post);

  // One thread calls these at a time.
  std::string Open(cluster::OpenQuery open, const std::string& import_path);
  cluster::Restored Restore(const SavedStates& states);
  BatchOutcome Run(const cluster::RunBatch& run);

  // Any thread may call these.
  Peers& peers() { return peers_; }
  void Cancel();

 private:
  std::unique_ptr<Sink> OpenWriters(SinkRecipe recipe, const Settings& settings);

  const Resources resources_;
  Peers peers_;
  std::atomic<bool> cancelled_ = false;
  plan::Query query_;
  std::optional<Location> state_folder_;
  std::optional<PhysicalPlan> physical_;
  std::optional<QueryStates> states_;
  std::vector<std::unique_ptr<QueryInput>> inputs_;
  std::unique_ptr<Sink> output_;
  std::unique_ptr<Sink> rejects_;
  std::unique_ptr<Executor> executor_;
};

}  // namespace tailrace::host
