#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/clock.h"
#include "runtime/batch_recorder.h"
#include "runtime/executor.h"
#include "runtime/progress.h"
#include "runtime/spark_checkpoint.h"
#include "runtime/watermark_tracker.h"

namespace tailrace {

struct StreamSpec {
  // Analyses the query. It is called again if the checkpoint pins a setting to another value.
  std::function<plan::Query(const Settings&)> analyze;
  // Each opens a sink for rows with these fields. `open_rejects` may be empty.
  std::function<std::unique_ptr<Sink>(const Fields&)> open_sink;
  std::function<std::unique_ptr<Sink>(const Fields&)> open_rejects;
  // If set, it is asked after the analysis for the cluster that is to compute the query.
  std::function<std::optional<Team>()> find_team;
  Settings settings;
  OutputMode mode = OutputMode::kAppend;
  std::optional<Location> checkpoint;
  // False for a sink that would show only the rows from after a restart.
  bool may_resume = true;
  // Asks for async progress tracking, with this long between records.
  std::optional<int64_t> async_interval_micros;
  // Once set, no later run of the checkpoint may write to a sink that can repeat rows.
  bool pins_exactly_once = false;
  const Clock* clock = &SystemClock();
};

// Runs a streaming query's batches one at a time, and makes each durable. It has no thread and no
// trigger of its own. After a failure it must be destroyed, which discards its state in memory.
//
// A sink that stages: run the batch, record it, publish it. Recovery publishes it again.
// Any other sink: record what the batch will read, run and publish it, record that it is closed.
// Recovery runs it again. Async progress tracking leaves out the first step, where that is safe.
class MicroBatches {
 public:
  // Checks the query, claims the checkpoint, and publishes what a crash left unpublished.
  MicroBatches(StreamSpec spec, Resources resources, QuerySignals signals);

  const std::string& query_id() const { return checkpoint_->position.query_id; }
  const std::string& explanation() const { return explanation_; }

  // Whether the next batch is already decided: it is being replayed, or was found ahead of time.
  bool HasPending() const { return checkpoint_->position.open.has_value(); }
  // From now on the sources offer only what they have now.
  void FixEnd();
  // Makes the next Find see all that the sources have now.
  void Refresh();
  // Decides the next batch. Returns false if there is nothing to do.
  bool Find(bool unlimited);
  // Runs the batch that is pending or was just found. With `look_ahead`, the record that closes it
  // may open the next, which saves a write.
  Progress Run(bool look_ahead);
  Progress IdleProgress() const;
  // The time by which an idle query must call Find again.
  int64_t NextPollTime();
  // Records what is due, and returns when it should be called again.
  int64_t Tend();
  // Returns when every batch that has run is durable and published.
  void Flush() { recorder_->Flush(); }
  // Flushes, and records that nothing is left to publish.
  void Settle() { recorder_->Settle(); }
  // For a clean stop.
  void Close();
  // For any other: fails if the true cause is that another writer has taken over.
  void BlameOtherWriter() const { checkpoint_->Confirm(); }

  // The first cause of each kind of rejected row in the latest batch; empty if there was none.
  const std::array<std::string, 3>& first_rejects() const { return first_rejects_; }

 private:
  void Plan();
  // Returns Spark's own checkpoint, if that is what the query has to take over from.
  std::optional<SparkCheckpoint> ClaimCheckpoint();
  bool ApplyPinnedSettings();
  bool PinGuarantee();
  std::optional<int64_t> ChooseAsyncInterval();
  bool CloseIfSparkPublished();
  void Recover();
  void AdvanceWatermark(const BatchPlan& plan);
  bool IsWatermarkHeld() const;
  std::optional<BatchPlan> Next(bool unlimited);
  Progress NewProgress() const;
  int workers() const { return team_ ? team_->workers : resources_.workers(); }
  void EnsureRestored();
  int64_t NextTimer();
  // Returns what each sink has to publish, by its role.
  std::map<std::string, StagedOutput> Execute(const BatchPlan& plan, Progress& progress);
  void Publish(const std::map<std::string, StagedOutput>& outputs, int64_t batch_id);

  StreamSpec spec_;
  Resources resources_;
  const QuerySignals signals_;
  std::optional<Checkpoint> checkpoint_;
  plan::Query query_;
  std::optional<Team> team_;
  std::optional<PhysicalPlan> physical_;
  std::map<std::string, std::unique_ptr<Sink>> sinks_;
  std::vector<std::unique_ptr<QueryInput>> inputs_;
  std::optional<QueryStates> states_;
  std::unique_ptr<Executor> executor_;
  bool restored_ = false;
  Figures latest_;
  std::optional<WatermarkTracker> watermarks_;
  std::optional<BatchRecorder> recorder_;
  std::string async_tracking_;
  std::string explanation_;
  bool runs_without_data_;

  std::optional<BatchPlan> found_;
  int64_t finding_micros_ = 0;
  int64_t previous_start_ = 0;
  std::array<std::string, 3> first_rejects_;
};

}  // namespace tailrace
