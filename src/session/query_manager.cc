#include "session/query_manager.h"

#include <algorithm>
#include <chrono>

#include "base/log.h"

namespace tailrace {

QueryPtr QueryManager::Start(StreamSpec spec, Trigger trigger,
                             const std::optional<std::string>& name) {
  const std::scoped_lock starting(starting_);
  for (const QueryPtr& query : Active()) {
    if (!name || query->identity().name != name) continue;
    Fail(ErrorKind::kIllegalArgument, "STREAMING_QUERY_NAME_IN_USE",
         "Cannot start query with name {} as a query with that name is already active in this "
         "SparkSession.",
         *name);
  }
  const std::string checkpoint = spec.checkpoint ? spec.checkpoint->Uri() : "";
  const QueryPtr earlier = spec.checkpoint ? engine_.ActiveQueryAt(checkpoint) : nullptr;
  if (earlier && spec.settings.conf.GetBool("spark.sql.streaming.stopActiveRunOnRestart", true)) {
    Log(LogLevel::kWarning, "Stopping query {}, as it is being started again",
        earlier->identity().Label());
    earlier->Stop();
  }
  auto query = std::make_shared<StreamingQuery>(std::move(spec), trigger, name, engine_.resources(),
                                                engine_.histories(),
                                                std::bind_front(&QueryManager::OnEvent, this));
  engine_.Track(query, checkpoint);

  const std::scoped_lock lock(mutex_);
  const int64_t now = SystemClock().Now();
  for (Run& run : runs_) {
    if (run.ended_at == kNever && !run.query->status().active) run.ended_at = now;
  }
  constexpr int64_t kKeptFor = 3600 * kMicrosPerSecond;
  std::erase_if(runs_, [&](const Run& run) {
    return run.ended_at < now - kKeptFor && !run.query->HasUnseenFailure();
  });
  runs_.push_back({query});
  return query;
}

void QueryManager::StopAll() {
  for (const QueryPtr& query : Active()) query->Stop();
}

std::vector<QueryPtr> QueryManager::Active() const {
  const std::scoped_lock lock(mutex_);
  std::vector<QueryPtr> active;
  for (const Run& run : runs_) {
    if (run.query->status().active) active.push_back(run.query);
  }
  return active;
}

QueryPtr QueryManager::FindRun(const std::string& run_id) const {
  const std::scoped_lock lock(mutex_);
  const auto found =
      std::ranges::find(runs_, run_id, [](const Run& run) { return run.query->identity().run_id; });
  return found == runs_.end() ? nullptr : found->query;
}

bool QueryManager::AwaitAnyTermination(int64_t timeout_micros) {
  std::unique_lock lock(mutex_);
  if (!ended_.wait_for(lock, std::chrono::microseconds(timeout_micros),
                       [&] { return !ended_runs_.empty(); })) {
    return false;
  }
  const std::vector<std::string> ended = ended_runs_;
  lock.unlock();
  // A run can end before Start has listed it.
  const std::scoped_lock starting(starting_);
  for (const std::string& run_id : ended) {
    if (const QueryPtr query = FindRun(run_id)) query->AwaitTermination(kMicrosPerDay);
  }
  return true;
}

void QueryManager::ResetTerminated() {
  const std::scoped_lock lock(mutex_);
  ended_runs_.clear();
}

void QueryManager::Listen(std::function<void(const QueryEvent&)> listener) {
  const std::scoped_lock lock(mutex_);
  listener_ = std::move(listener);
}

bool QueryManager::HasListener() const {
  const std::scoped_lock lock(mutex_);
  return listener_ != nullptr;
}

void QueryManager::OnEvent(StreamingQuery& query, const QueryEvent& event) {
  const std::scoped_lock lock(mutex_);
  if (listener_) listener_(event);
  if (event.kind != QueryEvent::Kind::kTerminated) return;
  ended_runs_.push_back(query.identity().run_id);
  ended_.notify_all();
}

}  // namespace tailrace
