#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "base/error.h"
#include "runtime/micro_batches.h"

namespace tailrace {

enum class Activity : uint8_t;
class QueryHistories;
class QueryHistory;

struct Trigger {
  enum class Kind : uint8_t { kInterval, kAvailableNow, kOnce } kind = Kind::kInterval;
  int64_t interval_micros = 0;
};

// An event for a StreamingQueryListener.
struct QueryEvent {
  enum class Kind : uint8_t { kProgress, kIdle, kTerminated } kind;
  std::function<std::string()> json;  // Made only if someone listens.
};

// A running query: a thread that fires its trigger, and what users can ask of it. Thread-safe.
class StreamingQuery {
 public:
  struct Status {
    std::string message = "Initializing sources";
    bool data_available = false;
    bool trigger_active = false;
    bool active = true;
  };

  // Throws if the query cannot start. `on_event` is called on the query's thread, and for the
  // kTerminated event before anyone who waits sees the query end.
  StreamingQuery(StreamSpec spec, Trigger trigger, std::optional<std::string> name,
                 Resources resources, QueryHistories& histories,
                 std::function<void(StreamingQuery&, const QueryEvent&)> on_event);
  ~StreamingQuery();

  const QueryIdentity& identity() const { return identity_; }
  const std::string& explanation() const { return explanation_; }
  std::string StartedEventJson() const;

  Status status() const;
  std::vector<std::string> RecentProgress(size_t most) const;
  // Why the query ended, as a STREAM_FAILED error; absent if it runs or ended well.
  std::optional<Error> failure() const;
  // Whether it has failed, and no call here has returned or thrown that failure yet.
  bool HasUnseenFailure() const;

  // Both return once the query has ended. Stop abandons the batch in flight; Drain finishes it.
  void Stop();
  void Drain();
  // Whether either was called. If not, a query that has ended well has reached the end of its
  // input.
  bool was_stopped() const { return stopping_; }

  // Both throw the query's failure. They return false if it takes longer than `timeout_micros`.
  bool AwaitTermination(int64_t timeout_micros) const;
  // Waits until all the input that was there when `ticket` was taken has been processed.
  bool AwaitProcessed(int64_t ticket, int64_t timeout_micros) const;
  int64_t TakeTicket();

 private:
  void Serve();
  void RunUntilStopped();
  void RunToEnd();
  bool FindBatch(bool unlimited);
  void RunBatch(bool look_ahead);
  void ReportIdle();
  void Record(const std::shared_ptr<const Progress>& progress, QueryEvent::Kind kind);
  void LogBatch(const Progress& progress);
  void SetStatus(const char* message, Activity activity);
  // Sleeps until a time by the query's clock, a stop or, if `wakeable`, a wake-up.
  void SleepUntil(int64_t time, bool wakeable);
  void Wake();

  const Trigger trigger_;
  const Clock& clock_;
  const size_t progress_kept_;
  const int64_t idle_report_interval_;
  const std::function<void(StreamingQuery&, const QueryEvent&)> on_event_;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> cancelled_ = false;

  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  bool woken_ = false;
  int64_t tickets_taken_ = 0;
  int64_t tickets_served_ = 0;
  Status status_;
  std::deque<std::shared_ptr<const Progress>> progress_;
  std::optional<Error> failure_;
  mutable bool failure_seen_ = false;

  // Only the query's thread uses these, once it has started.
  std::optional<MicroBatches> batches_;
  int64_t last_report_ = kBeforeAll;
  int64_t batches_run_ = 0;
  int64_t last_log_ = 0;
  std::array<int64_t, 4> last_warnings_{};

  QueryIdentity identity_;
  std::string explanation_;
  std::shared_ptr<QueryHistory> history_;
  std::jthread thread_;
};

}  // namespace tailrace
