// What queries have done, kept for those who monitor them. Times and spans are in microseconds.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "runtime/history_relay.h"
#include "runtime/progress.h"
#include "runtime/time_series.h"

namespace tailrace {

enum class Activity : uint8_t {
  kStarting,
  kAskingSources,
  kRunningBatch,
  kAwaitingData,
  kAwaitingTrigger,
  // A query in one of these has ended.
  kFinished,
  kStopped,
  kFailed,
};

struct DatedError {
  int64_t time;
  std::string message;
};

// The upper bounds by which batches' durations are counted.
inline constexpr std::array<int64_t, 10> kDurationBounds = {
    1'000, 3'000, 10'000, 30'000, 100'000, 300'000, 1'000'000, 3'000'000, 10'000'000, 60'000'000};

// A query's latest run.
struct RunSummary {
  struct Source {
    int64_t rows = 0;
    std::optional<int64_t> last_rows_at;
  };
  struct EventClock : Progress::EventClock {  // Its `newest` covers the whole run.
    std::optional<int64_t> last_rows_at;

    // Where this input alone would put the watermark.
    std::optional<int64_t> Watermark() const;
  };

  QueryIdentity identity;
  std::string plan;
  int64_t trigger_interval = 0;
  int64_t started_at = 0;
  Activity activity = Activity::kStarting;
  int64_t activity_since = 0;

  std::shared_ptr<const Progress> latest;  // Of a batch or of idleness. Null before the first.
  Tally levels;                            // Of that report alone.
  std::optional<int64_t> last_batch_id;
  std::vector<Source> sources;
  std::vector<EventClock> clocks;
  std::vector<Figures::Host> hosts;  // Their rows and bytes sent cover the whole run.
  std::optional<int64_t> watermark;
  int64_t watermark_moved_at = 0;
  // Every input would let the watermark move, yet it stays, as during a table's first snapshot.
  bool watermark_waits = false;
  std::optional<int64_t> last_output_at;
  Tally since_output;

  bool active() const { return activity < Activity::kFinished; }
  // How fast a host read rows in the latest batch.
  std::optional<double> RateOf(size_t host) const;
  // The rows that a host has read or been sent, over the mean of all hosts.
  std::optional<double> SkewOf(const Figures::Host& host) const;
};

// All the runs of a query in this engine.
struct QuerySummary {
  RunSummary run;
  int64_t restarts = 0;
  int64_t failures = 0;
  std::optional<DatedError> last_error;
  Tally totals;
  Tally recent;  // The last few seconds, or the latest batch. Empty once the query has ended.
  std::array<int64_t, kDurationBounds.size()> batches_within{};  // Each bound, cumulatively.
};

// Thread-safe. Recording takes constant time.
class QueryHistory {
 public:
  QueryHistory() = default;
  QueryHistory(const HistoryRelay& relay, const QueryIdentity& query);

  void Begin(RunSummary run);
  void Note(Activity activity, int64_t now);
  void NoteFailure(DatedError error);
  // Takes a batch's progress, or with `idle` a report that there was none.
  void Record(std::shared_ptr<const Progress> progress, bool idle);

  QueryIdentity identity() const;
  bool active() const;
  QuerySummary Summary(int64_t now) const;
  TimeSeries::Excerpt Last(int64_t span, int64_t now) const;

 private:
  void SendUnsent();

  const HistoryRelay* const relay_ = nullptr;
  const HistoryRelay::Key key_ = 0;
  mutable std::mutex mutex_;
  QuerySummary summary_;
  TimeSeries series_;
  std::optional<TimeSeries::Point> unsent_;
};

// The histories of an engine's running queries, and of the latest that have ended. Thread-safe.
class QueryHistories {
 public:
  // Call it before any query starts. The relay must outlive them all.
  void RelayThrough(const HistoryRelay& relay) { relay_ = &relay; }

  // A restart, known by the query's id or name, continues the earlier history.
  std::shared_ptr<QueryHistory> Begin(RunSummary run);
  // In the order of their first start.
  std::vector<std::shared_ptr<const QueryHistory>> All() const;

 private:
  const HistoryRelay* relay_ = nullptr;
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<QueryHistory>> histories_;
};

}  // namespace tailrace
