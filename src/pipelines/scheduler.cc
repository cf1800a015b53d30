#include "pipelines/scheduler.h"

#include <algorithm>
#include <chrono>

#include <fmt/format.h>

namespace tailrace::pipelines {
namespace {

using Refresh = Target::Refresh;

constexpr const char* kIntervalKey = "pipelines.trigger.interval";

// Says it in a pipeline's terms. The kind is kAnalysis if another attempt would fail alike.
Error Explained(const Error& error) {
  const std::string& condition = error.condition();
  if (!ViolatedIn(error.message()).empty())
    return {ErrorKind::kAnalysis, "EXPECTATION_VIOLATION", error.message()};
  if (condition.starts_with("DELTA_SOURCE_") ||
      condition == "DIFFERENT_DELTA_TABLE_READ_BY_STREAMING_SOURCE") {
    return {ErrorKind::kAnalysis, condition,
            fmt::format("{} If that table was refreshed in full, refresh this one in full too.",
                        error.message())};
  }
  return error;
}

}  // namespace

Scheduler::Scheduler(const Workplace& place, Reporter& reporter, const Options& conf,
                     bool continuous)
    : place_(place),
      reporter_(reporter),
      continuous_(continuous),
      most_retries_(conf.GetInt("spark.sql.pipelines.maxFlowRetryAttempts", 0)
                        .value_or(continuous ? INT64_MAX : 2)),
      first_delay_(conf.GetDuration("spark.sql.pipelines.execution.watchdog.minRetryTime")
                       .value_or(kMicrosPerSecond)),
      longest_delay_(conf.GetDuration("spark.sql.pipelines.execution.watchdog.maxRetryTime")
                         .value_or(60 * kMicrosPerSecond)),
      free_slots_(conf.GetInt("spark.sql.pipelines.execution.maxConcurrentFlows", 1).value_or(16)) {
  for (const auto& [key, target] : place.plan.targets) {
    TargetRun& run = targets_[target.output];
    run.caught_up = target.refresh == Refresh::kNone;
    if (target.refresh == Refresh::kFull && target.output->kind == Kind::kStreamingTable)
      run.replacement =
          std::make_unique<Replacement>(target.path, target.shape, Conf(conf).settings());
  }
  for (size_t i = 0; i < place.plan.flows.size(); ++i) {
    const PlannedFlow& plan = place.plan.flows[i];
    if (plan.target->refresh == Refresh::kNone) {
      reporter.SetState(i, "EXCLUDED");
      continue;
    }
    FlowRun& flow = flows_.emplace_back(i, plan, targets_[plan.target->output]);
    ++flow.target.flows_behind;
    for (const Output* input : plan.usage.tables) flow.inputs.push_back(&targets_[input]);
  }
  running_ = flows_.size();
  for (FlowRun& flow : flows_) threads_.emplace_back([this, &flow] { Drive(flow); });
}

void Scheduler::Drive(FlowRun& flow) {
  try {
    if (!CatchUp(flow) || (continuous_ && !Follow(flow))) {
      const bool skipped = !stopping_;
      reporter_.SetState(flow.index, skipped ? "SKIPPED" : "STOPPED",
                         skipped ? "A flow that it depends on has failed." : "");
      Announce([&] { flow.target.broken = true; });
    }
  } catch (...) {
    const Error error = CurrentError();
    reporter_.CountViolation(flow.index, ViolatedIn(error.message()));
    reporter_.SetState(flow.index, "FAILED", error.what());
    Announce([&] {
      flow.target.broken = true;
      failures_.emplace_back(flow.plan.name, error);
    });
  }
  const std::scoped_lock lock(mutex_);
  --running_;
  ended_.notify_all();
}

// Even in continuous mode, a flow starts only on inputs that have their whole backlog. Otherwise a
// static table could be empty, or one flow could move the watermark past another's older rows.
bool Scheduler::CatchUp(FlowRun& flow) {
  bool changed = true;
  const bool done = Retrying(flow, [&] {
    if (!Wait(flow, [&] {
          return free_slots_ > 0 && std::ranges::all_of(flow.inputs, &TargetRun::caught_up) &&
                 (--free_slots_, true);
        }))
      return false;
    const std::shared_ptr<void> slot(nullptr, [&](void*) { Announce([&] { ++free_slots_; }); });
    reporter_.SetState(flow.index, "RUNNING");
    if (flow.plan.target->output->kind != Kind::kMaterializedView)
      return RunStream(flow, {Trigger::Kind::kAvailableNow}, flow.target.replacement.get());
    const ViewRefresh refresh = RefreshView(place_, flow.plan, stopping_);
    if (refresh.work) reporter_.Add(flow.index, *refresh.work);
    changed = refresh.work.has_value();
    return true;
  });
  if (!done) return false;
  FinishTarget(flow);
  if (flow.plan.target->refresh == Refresh::kFull &&
      !Wait(flow, [&] { return flow.target.caught_up; }))
    return false;
  if (!continuous_) reporter_.SetState(flow.index, changed ? "COMPLETED" : "UNCHANGED");
  return true;
}

void Scheduler::FinishTarget(FlowRun& flow) {
  {
    const std::scoped_lock lock(mutex_);
    if (--flow.target.flows_behind > 0) return;
  }
  const Target& target = *flow.plan.target;
  if (flow.target.replacement) flow.target.replacement->Commit();
  flow.target.replacement.reset();
  Announce([&] { flow.target.caught_up = true; });
  if (target.refresh == Refresh::kFull)
    place_.storage.DropOthers(*target.output, *target.generation);
}

bool Scheduler::Follow(FlowRun& flow) {
  return Retrying(flow, [&] {
    if (flow.plan.target->output->kind == Kind::kMaterializedView) return FollowInputs(flow);
    if (flow.failures > 0) reporter_.SetState(flow.index, "RUNNING");
    return RunStream(
        flow, {Trigger::Kind::kInterval, flow.plan.conf.GetDuration(kIntervalKey).value_or(0)},
        nullptr);
  });
}

bool Scheduler::Retrying(FlowRun& flow, const std::function<bool()>& attempt) {
  for (flow.failures = 0;;) {
    try {
      return attempt();
    } catch (...) {
      const Error error = Explained(CurrentError());
      if (stopping_ && error.condition() == "OPERATION_CANCELED") return false;
      if (error.kind() == ErrorKind::kAnalysis || error.kind() == ErrorKind::kIllegalArgument ||
          flow.failures >= most_retries_)
        throw Error(error);
      reporter_.SetState(flow.index, "RETRYING", error.what());
    }
    const int64_t delay = std::min(longest_delay_, std::min(first_delay_, kMicrosPerDay)
                                                       << std::min(flow.failures++, 16));
    if (!Wait(flow, [] { return false; }, delay)) return false;
  }
}

bool Scheduler::RunStream(FlowRun& flow, Trigger trigger, Replacement* replacement) {
  Announce([&] { flow.woken = false; });
  const auto on_batch = [&](const Work& work) {
    flow.failures = 0;
    reporter_.Add(flow.index, work);
  };
  FlowStream stream(place_, flow.plan, trigger, replacement, on_batch, [&] { Wake(flow); });
  const bool ended = Wait(flow, [&] { return flow.woken; });
  // The engine stops every query when it shuts down.
  if (stream.was_stopped()) Stop();
  const bool finished = ended && !stream.was_stopped();
  stream.End(replacement != nullptr && !ended);
  return finished;
}

bool Scheduler::FollowInputs(FlowRun& flow) {
  std::vector<delta::TablePtr> tables;
  std::vector<StorageHandle> subscriptions;
  for (const Output* input : flow.plan.usage.tables) {
    tables.push_back(
        delta::Table::Open(Locate(place_.plan.targets.at(input->Key()).path, flow.plan.conf)));
    subscriptions.push_back(tables.back()->Subscribe([&] { Wake(flow); }));
  }
  const std::optional<int64_t> interval = flow.plan.conf.GetDuration(kIntervalKey);
  constexpr int64_t kOutsideInterval = 10 * kMicrosPerSecond;
  while (true) {
    const ViewRefresh refresh = RefreshView(place_, flow.plan, stopping_);
    if (refresh.work) reporter_.Add(flow.index, *refresh.work);
    flow.failures = 0;
    reporter_.SetState(flow.index, "IDLE");
    // Nothing announces a change outside the pipeline, so that is looked for now and then.
    const auto timeout = interval || !refresh.varies ? interval : kOutsideInterval;
    if (!Wait(flow, [&] { return !interval && std::exchange(flow.woken, false); }, timeout))
      return false;
    reporter_.SetState(flow.index, "RUNNING");
  }
}

bool Scheduler::IsHalted(const FlowRun& flow) const {
  // A table is replaced by all of its flows or by none.
  const bool doomed =
      flow.plan.target->refresh == Refresh::kFull && flow.target.broken && !flow.target.caught_up;
  return stopping_ || doomed || std::ranges::any_of(flow.inputs, &TargetRun::broken);
}

bool Scheduler::Wait(FlowRun& flow, const std::function<bool()>& condition,
                     std::optional<int64_t> micros) {
  std::unique_lock lock(mutex_);
  bool halted = false;
  const auto over = [&] {
    halted = IsHalted(flow);
    return halted || condition();
  };
  micros ? void(flow.changed.wait_for(lock, std::chrono::microseconds(*micros), over))
         : flow.changed.wait(lock, over);
  return !halted;
}

void Scheduler::Wake(FlowRun& flow) {
  const std::scoped_lock lock(mutex_);
  flow.woken = true;
  flow.changed.notify_one();
}

void Scheduler::Announce(const std::function<void()>& change) {
  const std::scoped_lock lock(mutex_);
  change();
  for (FlowRun& flow : flows_) flow.changed.notify_one();
}

bool Scheduler::Await(int64_t micros) {
  std::unique_lock lock(mutex_);
  return ended_.wait_for(lock, std::chrono::microseconds(micros), [&] { return running_ == 0; });
}

void Scheduler::Stop() {
  Announce([&] { stopping_ = true; });
}

bool Scheduler::HasReplacedAll() {
  const std::scoped_lock lock(mutex_);
  return std::ranges::all_of(flows_, [](const FlowRun& flow) {
    return flow.plan.target->refresh != Refresh::kFull || flow.target.caught_up;
  });
}

std::vector<std::pair<std::string, Error>> Scheduler::failures() {
  const std::scoped_lock lock(mutex_);
  return failures_;
}

}  // namespace tailrace::pipelines
