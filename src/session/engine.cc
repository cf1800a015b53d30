#include "session/engine.h"

#include <algorithm>
#include <thread>

#include "connectors/connectors.h"
#include "runtime/query_history.h"
#include "session/conf.h"
#include "state/key_groups.h"

namespace tailrace {
namespace {

int Workers(int wanted) {
  return std::clamp(wanted > 0 ? wanted : static_cast<int>(std::thread::hardware_concurrency()), 1,
                    kKeyGroups);
}

}  // namespace

Engine::Engine(EngineOptions options)
    : pool_(Workers(options.threads)),
      budget_(options.memory > 0 ? options.memory : MemoryBudget::DefaultLimit()),
      warehouse_(Locate(options.warehouse, options.conf)),
      conf_(std::move(options.conf)),
      histories_(std::make_unique<QueryHistories>()) {
  conf_.Set("spark.sql.warehouse.dir",
            warehouse_.DatabaseFolder(Warehouse::kDefaultDatabase).Name());
  Conf(conf_).settings();  // A bad --conf should stop the start, not each query.
  if (options.cluster.address.empty()) return;
  cluster_ = cluster::ConnectToRay(
      options.cluster, options.threads, options.memory,
      conf_.GetDuration("spark.tailrace.ray.startTimeout").value_or(300 * kMicrosPerSecond));
}

Engine::~Engine() { FinishBackgroundWork(); }

Names::Views Engine::global_views() const {
  const std::scoped_lock lock(mutex_);
  return global_views_;
}

bool Engine::PutGlobalView(const std::string& name, plan::Definition view, bool replace) {
  const std::scoped_lock lock(mutex_);
  const bool existed = global_views_.contains(name);
  if (replace) global_views_.erase(name);
  if (view.relation) global_views_.emplace(name, std::move(view));
  return existed;
}

void Engine::Track(const std::shared_ptr<StreamingQuery>& query, std::string checkpoint) {
  const std::scoped_lock lock(mutex_);
  // A failure that a restart has followed no longer counts.
  std::erase_if(queries_, [&](const Tracked& old) {
    return !old.query->status().active &&
           (!old.query->HasUnseenFailure() || old.query->identity().id == query->identity().id);
  });
  queries_.push_back({query, std::move(checkpoint)});
}

std::vector<std::shared_ptr<StreamingQuery>> Engine::ActiveQueries() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::shared_ptr<StreamingQuery>> active;
  for (const Tracked& tracked : queries_) {
    if (tracked.query->status().active) active.push_back(tracked.query);
  }
  return active;
}

std::shared_ptr<StreamingQuery> Engine::ActiveQueryAt(const std::string& checkpoint) const {
  const std::scoped_lock lock(mutex_);
  for (const Tracked& tracked : queries_) {
    if (tracked.checkpoint == checkpoint && tracked.query->status().active) return tracked.query;
  }
  return nullptr;
}

bool Engine::HasUnseenFailure() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(queries_,
                             [](const Tracked& t) { return t.query->HasUnseenFailure(); });
}

std::optional<Error> Engine::TakeUnseenFailure() {
  const std::scoped_lock lock(mutex_);
  for (const Tracked& tracked : queries_) {
    if (tracked.query->HasUnseenFailure()) return tracked.query->failure();
  }
  return std::nullopt;
}

}  // namespace tailrace
