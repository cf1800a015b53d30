#include "pipelines/graphs.h"

#include <algorithm>

#include "base/error.h"
#include "base/uuid.h"

namespace tailrace::pipelines {

std::string Graphs::Add(const std::shared_ptr<Graph>& graph) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(graphs_, [](const auto& entry) { return entry.second.expired(); });
  return graphs_.emplace(NewUuid(), graph).first->first;
}

std::shared_ptr<Graph> Graphs::Find(const std::string& id) const {
  const std::scoped_lock lock(mutex_);
  const auto found = graphs_.find(id);
  std::shared_ptr<Graph> graph = found == graphs_.end() ? nullptr : found->second.lock();
  if (!graph) FailAnalysis("DATAFLOW_GRAPH_NOT_FOUND", "There is no dataflow graph {}.", id);
  return graph;
}

void Graphs::Track(std::shared_ptr<SharedStatus> status) {
  constexpr size_t kMostKept = 50;
  const std::scoped_lock lock(mutex_);
  std::erase_if(statuses_,
                [&](const auto& old) { return old->value.storage == status->value.storage; });
  const auto ended = std::ranges::find_if(statuses_, [](const auto& old) {
    const std::scoped_lock reading(old->mutex);
    return !old->value.active;
  });
  if (statuses_.size() >= kMostKept && ended != statuses_.end()) statuses_.erase(ended);
  statuses_.push_back(std::move(status));
}

std::vector<PipelineStatus> Graphs::Statuses() const {
  const std::scoped_lock lock(mutex_);
  std::vector<PipelineStatus> statuses;
  for (const auto& status : statuses_) {
    const std::scoped_lock reading(status->mutex);
    statuses.push_back(status->value);
  }
  return statuses;
}

}  // namespace tailrace::pipelines
