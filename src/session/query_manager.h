#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "session/engine.h"

namespace tailrace {

using QueryPtr = std::shared_ptr<StreamingQuery>;

// One session's streaming queries, as spark.streams shows them. Thread-safe.
class QueryManager {
 public:
  explicit QueryManager(Engine& engine) : engine_(engine) {}
  ~QueryManager() { StopAll(); }

  QueryPtr Start(StreamSpec spec, Trigger trigger, const std::optional<std::string>& name);
  void StopAll();

  std::vector<QueryPtr> Active() const;
  // An ended query stays here for an hour. Null if there is none.
  QueryPtr FindRun(const std::string& run_id) const;

  // Whether a query has ended since the last reset. Throws its failure, if it failed.
  bool AwaitAnyTermination(int64_t timeout_micros);
  void ResetTerminated();

  // Sets who gets the queries' events, on the queries' threads; null for no one.
  void Listen(std::function<void(const QueryEvent&)> listener);
  bool HasListener() const;

 private:
  struct Run {
    QueryPtr query;
    int64_t ended_at = kNever;
  };

  void OnEvent(StreamingQuery& query, const QueryEvent& event);

  Engine& engine_;
  std::mutex starting_;
  mutable std::mutex mutex_;
  std::condition_variable ended_;
  std::vector<Run> runs_;
  std::vector<std::string> ended_runs_;  // Since the last reset.
  std::function<void(const QueryEvent&)> listener_;
};

}  // namespace tailrace
