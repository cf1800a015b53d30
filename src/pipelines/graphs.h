#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "pipelines/status.h"

namespace tailrace::pipelines {

class Graph;

// An engine's pipelines: the graphs that are being defined, and the latest updates. Thread-safe.
class Graphs {
 public:
  // Returns the id by which the graph is found, for as long as its owner keeps it.
  std::string Add(const std::shared_ptr<Graph>& graph);
  std::shared_ptr<Graph> Find(const std::string& id) const;

  // It takes the place of the last update with the same storage.
  void Track(std::shared_ptr<SharedStatus> status);
  std::vector<PipelineStatus> Statuses() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::weak_ptr<Graph>> graphs_;
  std::vector<std::shared_ptr<SharedStatus>> statuses_;
};

}  // namespace tailrace::pipelines
