#include "runtime/micro_batches.h"

#include <algorithm>

#include "base/log.h"
#include "base/stopwatch.h"
#include "base/uuid.h"
#include "operators/event_time.h"
#include "plan/explain_stages.h"
#include "plan/optimizer.h"
#include "plan/plan_version.h"
#include "plan/streaming_rules.h"
#include "plan/takeover.h"
#include "runtime/takeover.h"

namespace tailrace {
namespace {

constexpr const char* kOutput = "output";
constexpr const char* kRejects = "rejects";

}  // namespace

MicroBatches::MicroBatches(StreamSpec spec, Resources resources, QuerySignals signals)
    : spec_(std::move(spec)),
      resources_(resources),
      signals_(std::move(signals)),
      runs_without_data_(
          spec_.settings.conf.GetBool("spark.sql.streaming.noDataMicroBatches.enabled", true)) {
  Plan();
  const std::optional<SparkCheckpoint> spark = ClaimCheckpoint();
  if (!spec_.may_resume && checkpoint_->position.next_batch > 0) {
    FailAnalysis("_LEGACY_ERROR_TEMP_1299",
                 "This query does not support recovering from checkpoint location. Delete {} to "
                 "start over.",
                 spec_.checkpoint->path);
  }
  if (ApplyPinnedSettings()) Plan();
  watermarks_.emplace(physical_->watermarks, spec_.settings.conf, spec_.clock->Now());
  states_.emplace(physical_->stateful, checkpoint_->state_folder(), spec_.settings.conf, resources);
  if (const auto mismatch = states_->FindMismatch(*checkpoint_))
    Log(LogLevel::kWarning, "The query will fail at its first batch: {}", mismatch->what());
  inputs_ = OpenInputs(physical_->streams, *checkpoint_, resources, signals_,
                       team_ ? StreamRole::kCoordinator : StreamRole::kWhole);
  Position& position = checkpoint_->position;
  if (spark) TakeOverInputs(*spark, physical_->streams, inputs_, position);
  bool changed = spark.has_value();
  for (const auto& input : inputs_) changed |= input->StartIfNew(position);
  sinks_[kOutput] = spec_.open_sink(plan::FieldsOf(query_.columns));
  if (spec_.open_rejects) sinks_[kRejects] = spec_.open_rejects(Rejects::fields());
  sinks_[kOutput]->Watch(signals_.cancelled);
  const QueryParts parts{query_,
                         *physical_,
                         *states_,
                         inputs_,
                         sinks_[kOutput].get(),
                         spec_.open_rejects ? sinks_[kRejects].get() : nullptr,
                         checkpoint_->state_folder(),
                         signals_.cancelled};
  executor_ = team_ ? team_->open(parts) : MakeLocalExecutor(parts, resources, nullptr);
  changed |= PinGuarantee();
  if (spark || (position.open && position.taken_over_at == position.next_batch))
    changed |= CloseIfSparkPublished();
  Recover();
  if (spark) {
    spark->ShutOutSpark();
    for (const auto& input : inputs_) input->Commit(*checkpoint_, resources.pool);
    Log(LogLevel::kInfo, "Taking over from Spark's checkpoint {}, at batch {}",
        spark->folder.Name(), position.next_batch);
  }
  if (changed) checkpoint_->Write();
}

std::optional<SparkCheckpoint> MicroBatches::ClaimCheckpoint() {
  auto spark = spec_.checkpoint.and_then(SparkCheckpoint::Read);
  if (spark) CheckTakeover(*spark, !physical_->stateful.empty(), physical_->streams.size());
  checkpoint_.emplace(spec_.checkpoint);
  // Another engine can have taken over between the reading and the claim.
  if (!spark || !checkpoint_->position.offsets.empty()) return std::nullopt;
  checkpoint_->position = PositionAfter(*spark);
  return spark;
}

// Spark writes to its sink first, so the batch that it left unfinished can be there in full.
bool MicroBatches::CloseIfSparkPublished() {
  Position& position = checkpoint_->position;
  Sink& sink = *sinks_[kOutput];
  if (auto* heir = dynamic_cast<SinkAfterSpark*>(&sink)) heir->Inherit(position.next_batch);
  if (!position.open || sink.LastPublishedBatch(position.query_id) != position.next_batch)
    return false;
  for (const auto& input : inputs_) {
    const auto range = position.open->ranges.find(input->id());
    if (range == position.open->ranges.end()) continue;
    input->Prepare(position.offsets.at(input->id()), *position.open);
    input->Commit(*checkpoint_, resources_.pool);
    position.offsets[input->id()] = range->second.end_offset;
  }
  position.previous_watermark = position.open->watermark;
  position.open.reset();
  ++position.next_batch;
  return true;
}

bool MicroBatches::PinGuarantee() {
  constexpr const char* kKey = "deliveryGuarantee";
  auto& conf = checkpoint_->position.conf;
  if (conf.contains(kKey) && !sinks_[kOutput]->Stages()) {
    Fail(ErrorKind::kIllegalArgument, "DELIVERY_GUARANTEE_DOWNGRADED",
         "This checkpoint was written with deliveryGuarantee=exactly_once, and its readers may "
         "rely on that. Keep the option, or give the query a new checkpointLocation.");
  }
  return spec_.pins_exactly_once && conf.try_emplace(kKey, "exactly_once").second;
}

std::optional<int64_t> MicroBatches::ChooseAsyncInterval() {
  if (!spec_.async_interval_micros) return std::nullopt;
  const Sink& sink = *sinks_[kOutput];
  if (!sink.Stages() && !(states_->empty() && sink.IgnoresBatchIds())) {
    async_tracking_ = states_->empty() ? "off: the sink relies on batch ids"
                                       : "off: the query has state, and its sink cannot stage";
    Log(LogLevel::kWarning, "Async progress tracking is {}", async_tracking_);
    return std::nullopt;
  }
  async_tracking_ = "on";
  // A complete result replaces the one before, so two cannot be published as one.
  return spec_.mode == OutputMode::kComplete ? 0 : *spec_.async_interval_micros;
}

void MicroBatches::Plan() {
  const plan::Query analyzed = spec_.analyze(spec_.settings);
  if (!analyzed.root->streaming) {
    FailAnalysis("WRITE_STREAM_NOT_ALLOWED", "`writeStream` needs a streaming DataFrame.");
  }
  physical_.reset();
  query_ = plan::Optimize(analyzed, spec_.settings, spec_.open_rejects != nullptr);
  plan::CheckStreamingRules(*query_.root, spec_.mode);
  explanation_ = plan::ExplainStages(*analyzed.root, *query_.root);
  team_ = spec_.find_team ? spec_.find_team() : std::nullopt;
  physical_.emplace(query_, spec_.mode, spec_.settings, workers());
}

// State built under one value of these would be mixed with state built under another.
bool MicroBatches::ApplyPinnedSettings() {
  Position& position = checkpoint_->position;
  if (position.next_batch == 0) position.conf.clear();
  if (physical_->stateful.empty()) return false;
  Options conf = spec_.settings.conf;
  const std::string wanted = std::to_string(plan::VersionIn(spec_.settings));
  const std::string version =
      position.conf.try_emplace(plan::kVersionKey, position.next_batch == 0 ? wanted : "1")
          .first->second;
  conf.Set(plan::kVersionKey, version);
  bool changed = version != wanted;
  for (const auto& [key, value] : std::map<std::string, std::string>{
           {"spark.sql.session.timeZone", spec_.settings.zone_name},
           {std::string(kWatermarkPolicyKey), conf.Get(kWatermarkPolicyKey, "min")}}) {
    const std::string& pinned = position.conf.try_emplace(key, value).first->second;
    if (pinned == value) continue;
    Log(LogLevel::kWarning, "{} stays {} for this query, as its checkpoint has state from then",
        key, pinned);
    conf.Set(key, pinned);
    changed = true;
  }
  if (changed) spec_.settings = Settings(std::move(conf));
  return changed;
}

void MicroBatches::Recover() {
  const Position& position = checkpoint_->position;
  for (const auto& [role, sink] : sinks_) {
    const auto published = sink->LastPublishedBatch(position.query_id);
    if (!published || *published < position.next_batch) continue;
    Fail(ErrorKind::kExecution, "CHECKPOINT_BEHIND_SINK",
         "{} already has batch {} of this query, which its checkpoint does not know of. The "
         "checkpoint is an old copy or has lost records, and going on would repeat or lose rows.",
         sink->Description(), *published);
  }
  for (const auto& [role, staged] : position.staged) {
    if (sinks_.contains(role) && sinks_[role]->Description() == staged.sink) continue;
    Fail(ErrorKind::kExecution, "CHECKPOINT_SINK_CHANGED",
         "The query did not stop cleanly, and its last batch may still have to be published to {}. "
         "Start and stop it once with that sink before you change it.",
         staged.sink);
  }
  const auto closed = [this](const BatchPlan& batch) {
    for (const auto& input : inputs_) {
      const auto range = batch.ranges.find(input->id());
      if (range != batch.ranges.end()) input->stream().Closed(range->second);
    }
  };
  recorder_.emplace(
      *checkpoint_, ChooseAsyncInterval(),
      BatchRecorder::Hooks{std::bind_front(&MicroBatches::Publish, this), closed, signals_.wake});
}

void MicroBatches::Publish(const std::map<std::string, StagedOutput>& outputs, int64_t batch_id) {
  for (const auto& [role, output] : outputs) {
    sinks_.at(role)->Publish(BatchKey{query_id(), batch_id}, output.results);
  }
}

void MicroBatches::FixEnd() {
  for (const auto& input : inputs_) {
    input->stream().FixEnd(checkpoint_->position.offsets.at(input->id()));
  }
}

void MicroBatches::Refresh() {
  for (const auto& input : inputs_) input->stream().Refresh();
}

bool MicroBatches::IsWatermarkHeld() const {
  return std::ranges::any_of(inputs_, [&](const auto& input) {
    return input->stream().HoldsWatermark(checkpoint_->position.offsets.at(input->id()));
  });
}

void MicroBatches::AdvanceWatermark(const BatchPlan& plan) {
  Position& position = checkpoint_->position;
  const int64_t now = spec_.clock->Now();
  watermarks_->Observe(latest_.event_times, now);
  const int64_t reached =
      watermarks_->Advance(std::max(plan.watermark, position.held_watermark), now);
  const bool held = IsWatermarkHeld();
  position.previous_watermark = plan.watermark;
  position.watermark = held ? plan.watermark : reached;
  position.held_watermark = held ? reached : 0;
}

bool MicroBatches::Find(bool unlimited) {
  found_ = Next(unlimited);
  return found_.has_value();
}

std::optional<BatchPlan> MicroBatches::Next(bool unlimited) {
  Stopwatch watch;
  const Position& position = checkpoint_->position;
  const int64_t now = spec_.clock->Now();
  BatchPlan plan{.timestamp = now / kMicrosPerMilli * kMicrosPerMilli,
                 .random_seed = RandomWord(),
                 .watermark = IsWatermarkHeld() ? position.watermark
                                                : watermarks_->Advance(position.watermark, now)};
  for (const auto& input : inputs_) {
    if (auto range = input->stream().Next(position.offsets.at(input->id()), unlimited)) {
      plan.ranges[input->id()] = std::move(*range);
    }
  }
  finding_micros_ = watch.Lap();
  if (plan.ranges.empty() && NextTimer() > plan.timestamp &&
      !(runs_without_data_ && states_->WouldAct(position.previous_watermark, plan.watermark))) {
    return std::nullopt;
  }
  return plan;
}

void MicroBatches::EnsureRestored() {
  if (std::exchange(restored_, true)) return;
  if (const SavedStates saved = states_->SavedIn(*checkpoint_); !saved.empty())
    latest_.next_timer = executor_->Restore(saved);
}

int64_t MicroBatches::NextTimer() {
  if (states_->HasTimers()) EnsureRestored();
  return latest_.next_timer;
}

Progress MicroBatches::Run(bool look_ahead) {
  EnsureRestored();
  Position& position = checkpoint_->position;
  const bool logs_first = !sinks_[kOutput]->Stages() && !recorder_->in_background();
  Progress progress = NewProgress();
  const auto took = [&](const char* phase, int64_t micros) {
    progress.phases.emplace_back(phase, micros);
    progress.duration += micros;
  };
  Stopwatch watch;
  took("latestOffset", std::exchange(finding_micros_, 0));

  const BatchPlan plan = position.open ? *position.open : *std::exchange(found_, std::nullopt);
  if (logs_first && !position.open) {
    position.open = plan;
    checkpoint_->Write();
  }
  took("walCommit", watch.Lap());
  for (const auto& input : inputs_) input->Prepare(position.offsets.at(input->id()), plan);
  took("getBatch", watch.Lap());
  took("queryPlanning", 0);

  std::map<std::string, StagedOutput> outputs = Execute(plan, progress);
  for (const auto& input : inputs_) input->Commit(*checkpoint_, resources_.pool);
  took("addBatch", watch.Lap());
  progress.Measure(*physical_, latest_);

  for (size_t i = 0; i < inputs_.size(); ++i) {
    QueryInput& input = *inputs_[i];
    Progress::Source& source = progress.sources[i];
    if (const auto range = plan.ranges.find(input.id()); range != plan.ranges.end()) {
      position.offsets[input.id()] = range->second.end_offset;
      source.end = input.stream().Shown(range->second.end_offset);
    }
    source.rows = latest_.input_rows[i];
    source.latest = input.stream().LatestOffset().or_else([&] { return source.end; });
    if (const auto& end = position.offsets[input.id()])
      source.metrics = input.stream().Metrics(*end);
  }
  AdvanceWatermark(plan);
  ++position.next_batch;
  position.open = logs_first && look_ahead ? Next(false) : std::nullopt;
  recorder_->Add(plan, std::move(outputs));
  Tend();
  took("commitOffsets", watch.Lap() - finding_micros_);

  if (previous_start_ != 0) progress.since_previous = progress.timestamp - previous_start_;
  previous_start_ = progress.timestamp;
  if (progress.watermark) progress.watermark = plan.watermark;
  return progress;
}

std::map<std::string, StagedOutput> MicroBatches::Execute(const BatchPlan& plan,
                                                          Progress& progress) {
  const Position& position = checkpoint_->position;
  BatchOutcome outcome = executor_->Run({BatchKey{query_id(), progress.batch_id}, plan,
                                         position.previous_watermark, position.offsets});
  // Not before now: a batch that is cancelled must leave the checkpoint as it was.
  for (auto& [id, saved] : outcome.changes) checkpoint_->AddChanges(id, std::move(saved));
  std::map<std::string, StagedOutput> outputs;
  if (sinks_[kOutput]->Stages()) outputs[kOutput] = {progress.sink, std::move(outcome.results)};
  if (!outcome.reject_results.empty())
    outputs[kRejects] = {sinks_[kRejects]->Description(), std::move(outcome.reject_results)};
  progress.state_commit = outcome.state_commit_micros;
  progress.rejected = outcome.rejected;
  progress.observations = std::move(outcome.observations);
  first_rejects_ = std::move(outcome.first_rejects);
  latest_ = std::move(outcome.figures);
  return outputs;
}

Progress MicroBatches::NewProgress() const {
  const Position& position = checkpoint_->position;
  Progress progress{.batch_id = position.next_batch,
                    .timestamp = spec_.clock->Now(),
                    .workers = workers(),
                    .sink = sinks_.at(kOutput)->Description(),
                    .async_tracking = async_tracking_};
  if (!physical_->watermarks.empty()) progress.watermark = position.watermark;
  for (const auto& input : inputs_) {
    const auto offset = position.offsets.at(input->id()).transform([&](const std::string& stored) {
      return input->stream().Shown(stored);
    });
    progress.sources.push_back({input->Description(), offset, offset, offset});
  }
  return progress;
}

Progress MicroBatches::IdleProgress() const {
  Progress progress = NewProgress();
  progress.phases.emplace_back("latestOffset", progress.duration = finding_micros_);
  if (previous_start_ == 0) return progress;
  Progress latest;
  latest.Measure(*physical_, latest_);
  for (const Figures::Host& host : latest.hosts) {
    progress.hosts.push_back(
        {.node = host.node, .state_keys = host.state_keys, .state_bytes = host.state_bytes});
  }
  progress.states = std::move(latest.states);
  for (Progress::State& state : progress.states) state.updated = state.removed = state.dropped = 0;
  return progress;
}

int64_t MicroBatches::NextPollTime() {
  const int64_t now = spec_.clock->Now();
  int64_t next = std::min(watermarks_->NextIdleTime(now), AddSpan(NextTimer(), kMicrosPerMilli));
  for (const auto& input : inputs_) next = std::min(next, now + input->stream().PollMicros());
  return next;
}

int64_t MicroBatches::Tend() {
  recorder_->Poll(spec_.clock->Now());
  return recorder_->NextPollTime();
}

void MicroBatches::Close() {
  Settle();
  checkpoint_->Close();
}

}  // namespace tailrace
