#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "base/serial_tasks.h"
#include "runtime/checkpoint.h"

namespace tailrace {

// Journals a query's position and then publishes the output that it stages, so that nothing staged
// is ever seen before it is recorded.
//
// With an interval, this is async progress tracking: both steps run in the background, and one
// record covers all the batches since the one before.
class BatchRecorder {
 public:
  struct Hooks {
    std::function<void(const std::map<std::string, StagedOutput>&, int64_t batch_id)> publish;
    // Told, on the query's thread, of each batch that is now recorded and published.
    std::function<void(const BatchPlan&)> closed;
    std::function<void()> wake;
  };

  BatchRecorder(Checkpoint& checkpoint, std::optional<int64_t> interval_micros, Hooks hooks);

  bool in_background() const { return interval_.has_value(); }

  // Notes a batch by which the position has just moved.
  void Add(BatchPlan batch, std::map<std::string, StagedOutput> outputs);
  // Records what is due. Blocks while the journal is two records behind. Throws if it has failed.
  void Poll(int64_t now);
  // When Poll will next have something to record.
  int64_t NextPollTime() const;
  // Returns when every batch is recorded and published.
  void Flush();
  // Flushes, and then records that nothing is left to publish.
  void Settle();

 private:
  void Record();
  void ReportClosed();

  Checkpoint& checkpoint_;
  const std::optional<int64_t> interval_;
  const Hooks hooks_;
  int64_t next_due_ = kBeforeAll;
  bool unrecorded_ = false;
  bool journal_has_staged_;
  // Each with the number of tasks after which it is closed.
  std::deque<std::pair<int64_t, BatchPlan>> unclosed_;
  SerialTasks tasks_;
};

}  // namespace tailrace
