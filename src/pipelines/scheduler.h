#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "pipelines/flow_work.h"

namespace tailrace::pipelines {

// Runs a plan's flows, each on a thread of its own that waits until the flow's inputs have caught
// up. In continuous mode a flow then stays up. Thread-safe.
class Scheduler {
 public:
  // The targets must have been prepared.
  Scheduler(const Workplace& place, Reporter& reporter, const Options& conf, bool continuous);
  ~Scheduler() { Stop(); }

  // Whether every flow has ended within that time.
  bool Await(int64_t micros);
  // Streams finish their batch. Refreshes are abandoned.
  void Stop();
  bool stopped() const { return stopping_; }
  // Whether every table that was to be refreshed in full has been.
  bool HasReplacedAll();
  // The flows that have failed for good, by name.
  std::vector<std::pair<std::string, Error>> failures();

 private:
  struct TargetRun {
    int flows_behind = 0;
    bool caught_up = false;
    bool broken = false;
    std::unique_ptr<Replacement> replacement;
  };
  struct FlowRun {
    size_t index;
    const PlannedFlow& plan;
    TargetRun& target;
    std::vector<const TargetRun*> inputs;
    std::condition_variable changed;
    bool woken = false;  // Its query has ended, or its view's input has a commit.
    int failures = 0;    // Since it last made progress.
  };

  void Drive(FlowRun& flow);
  // These return false if the flow was halted, and throw if it has failed for good.
  bool CatchUp(FlowRun& flow);
  bool Follow(FlowRun& flow);
  bool Retrying(FlowRun& flow, const std::function<bool()>& attempt);
  bool RunStream(FlowRun& flow, Trigger trigger, Replacement* replacement);
  bool FollowInputs(FlowRun& flow);
  void FinishTarget(FlowRun& flow);

  // Waits for `condition`, which is checked under the lock, or that long. Returns false if the flow
  // is halted.
  bool Wait(FlowRun& flow, const std::function<bool()>& condition,
            std::optional<int64_t> micros = std::nullopt);
  bool IsHalted(const FlowRun& flow) const;
  void Wake(FlowRun& flow);
  // Makes a change under the lock, and tells every flow.
  void Announce(const std::function<void()>& change);

  const Workplace& place_;
  Reporter& reporter_;
  const bool continuous_;
  const int64_t most_retries_;
  const int64_t first_delay_;
  const int64_t longest_delay_;

  std::mutex mutex_;
  std::condition_variable ended_;
  std::atomic<bool> stopping_ = false;
  int64_t free_slots_;
  size_t running_ = 0;
  std::vector<std::pair<std::string, Error>> failures_;
  std::map<const Output*, TargetRun> targets_;
  std::deque<FlowRun> flows_;
  std::vector<std::jthread> threads_;
};

}  // namespace tailrace::pipelines
