#include "runtime/micro_batches.h"

#include <algorithm>
#include <chrono>

#include "base/log.h"
#include "plan/optimizer.h"
#include "plan/streaming_rules.h"

namespace tailrace {
namespace {

constexpr const char* kOutput = "output";
constexpr const char* kRejects = "rejects";

class Stopwatch {
 public:
  // Microseconds since the last call.
  int64_t Lap() {
    const auto now = std::chrono::steady_clock::now();
    return std::chrono::round<std::chrono::microseconds>(now - std::exchange(last_, now)).count();
  }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

}  // namespace

MicroBatches::MicroBatches(StreamSpec spec, Resources resources, const std::atomic<bool>& cancelled,
                           const std::function<void()>& wake)
    : spec_(std::move(spec)),
      resources_(resources),
      cancelled_(cancelled),
      runs_without_data_(
          spec_.settings.conf.GetBool("spark.sql.streaming.noDataMicroBatches.enabled", true)) {
  plan::Query query = Plan();
  physical_.emplace(query, spec_.mode, spec_.settings, resources.workers());
  checkpoint_.emplace(spec_.checkpoint);
  if (!spec_.may_resume && checkpoint_->position.next_batch > 0) {
    FailAnalysis("_LEGACY_ERROR_TEMP_1299",
                 "This query does not support recovering from checkpoint location. Delete {} to "
                 "start over.",
                 spec_.checkpoint->path);
  }
  if (ApplyPinnedSettings()) {
    query = Plan();
    physical_.emplace(query, spec_.mode, spec_.settings, resources.workers());
  }
  explanation_ = plan::Explain(*query.root);
  watermarks_.emplace(physical_->watermarks, spec_.settings.conf, spec_.clock->Now());
  states_.emplace(physical_->stateful, *checkpoint_, spec_.settings.conf, resources);
  const size_t known_sources = checkpoint_->position.offsets.size();
  inputs_ = OpenInputs(physical_->streams, *checkpoint_, resources, wake);
  sinks_[kOutput] = spec_.open_sink(plan::FieldsOf(query.columns));
  if (spec_.open_rejects) sinks_[kRejects] = spec_.open_rejects(Rejects::fields());
  Recover();
  if (checkpoint_->position.offsets.size() != known_sources) checkpoint_->Write();
}

plan::Query MicroBatches::Plan() const {
  const plan::Query analyzed = spec_.analyze(spec_.settings);
  if (!analyzed.root->streaming) {
    FailAnalysis("WRITE_STREAM_NOT_ALLOWED", "`writeStream` needs a streaming DataFrame.");
  }
  plan::Query query = plan::Optimize(analyzed, spec_.settings, spec_.open_rejects != nullptr);
  plan::CheckStreamingRules(*query.root, spec_.mode);
  return query;
}

// State built under one value of these would be mixed with state built under another.
bool MicroBatches::ApplyPinnedSettings() {
  Position& position = checkpoint_->position;
  if (position.next_batch == 0) position.conf.clear();
  if (physical_->stateful.empty()) return false;
  Options conf = spec_.settings.conf;
  bool changed = false;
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
  Publish(position.staged, position.next_batch - 1);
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

bool MicroBatches::Find(bool unlimited) {
  found_ = Next(unlimited);
  return found_.has_value();
}

std::optional<BatchPlan> MicroBatches::Next(bool unlimited) {
  Stopwatch watch;
  const Position& position = checkpoint_->position;
  const int64_t now = spec_.clock->Now();
  BatchPlan plan{.timestamp = now / kMicrosPerMilli * kMicrosPerMilli,
                 .random_seed = seeds_(),
                 .watermark = watermarks_->Advance(position.watermark, now)};
  for (const auto& input : inputs_) {
    if (auto range = input->stream().Next(position.offsets.at(input->id()), unlimited)) {
      plan.ranges[input->id()] = std::move(*range);
    }
  }
  finding_micros_ = watch.Lap();
  if (plan.ranges.empty() &&
      !(runs_without_data_ && states_->WouldAct(position.previous_watermark, plan.watermark))) {
    return std::nullopt;
  }
  return plan;
}

Progress MicroBatches::Run(bool look_ahead) {
  states_->EnsureRestored();
  Position& position = checkpoint_->position;
  const bool stages = sinks_[kOutput]->Stages();
  Progress progress = NewProgress();
  const auto took = [&](const char* phase, int64_t micros) {
    progress.phases.emplace_back(phase, micros);
    progress.duration += micros;
  };
  Stopwatch watch;
  took("latestOffset", std::exchange(finding_micros_, 0));

  const BatchPlan plan = position.open ? *position.open : *std::exchange(found_, std::nullopt);
  if (!stages && !position.open) {
    position.open = plan;
    checkpoint_->Write();
  }
  took("walCommit", watch.Lap());
  for (const auto& input : inputs_) input->Prepare(position.offsets.at(input->id()), plan);
  took("getBatch", watch.Lap());
  took("queryPlanning", 0);

  std::map<std::string, StagedOutput> outputs = Execute(plan, progress);
  if (!stages)
    Publish({{kOutput, std::move(outputs.extract(kOutput).mapped())}}, position.next_batch);
  const int64_t executing = watch.Lap();
  states_->Commit();
  for (const auto& input : inputs_) input->Commit(*checkpoint_, resources_.pool);
  progress.state_commit = watch.Lap();
  progress.Measure(*physical_);

  for (size_t i = 0; i < inputs_.size(); ++i) {
    QueryInput& input = *inputs_[i];
    if (const auto range = plan.ranges.find(input.id()); range != plan.ranges.end()) {
      progress.sources[i].end = position.offsets[input.id()] = range->second.end_offset;
    }
    progress.sources[i].rows = input.rows();
    progress.sources[i].latest =
        input.stream().LatestOffset().or_else([&] { return progress.sources[i].end; });
  }
  const int64_t now = spec_.clock->Now();
  watermarks_->Observe(now);
  position.previous_watermark = plan.watermark;
  position.watermark = watermarks_->Advance(plan.watermark, now);
  ++position.next_batch;
  position.staged = std::move(outputs);
  position.open = !stages && look_ahead ? Next(false) : std::nullopt;
  checkpoint_->Write();
  took("commitOffsets", watch.Lap() - finding_micros_);
  Publish(position.staged, progress.batch_id);
  took("addBatch", executing + progress.state_commit + watch.Lap());

  if (previous_start_ != 0) progress.since_previous = progress.timestamp - previous_start_;
  previous_start_ = progress.timestamp;
  if (progress.watermark) progress.watermark = plan.watermark;
  return progress;
}

std::map<std::string, StagedOutput> MicroBatches::Execute(const BatchPlan& plan,
                                                          Progress& progress) {
  std::unique_ptr<SinkWriter> rejects_writer;
  std::optional<Rejects::Store> store;
  if (sinks_.contains(kRejects)) {
    store = {query_id(), progress.batch_id, plan.timestamp,
             checkpoint_->position.previous_watermark, [&](const Chunk& chunk) {
               if (!rejects_writer) rejects_writer = sinks_.at(kRejects)->NewWriter(0);
               rejects_writer->Write(chunk);
             }};
  }
  Rejects rejects(std::move(store));
  Batch batch(resources_, rejects, cancelled_);
  batch.inputs.timestamp_micros = plan.timestamp;
  batch.inputs.random_seed = plan.random_seed;
  batch.previous_watermark = checkpoint_->position.previous_watermark;
  batch.watermark = plan.watermark;

  std::map<std::string, StagedOutput> outputs;
  outputs[kOutput] = {progress.sink, physical_->WriteTo(*sinks_[kOutput], batch)};
  rejects.Flush();
  if (rejects_writer)
    outputs[kRejects] = {sinks_[kRejects]->Description(), {rejects_writer->Finish()}};
  for (int reason = 0; reason < std::ssize(first_rejects_); ++reason) {
    progress.rejected[reason] = rejects.count(static_cast<RejectReason>(reason));
    first_rejects_[reason] = rejects.first(static_cast<RejectReason>(reason));
  }
  progress.observations = std::move(batch.observations);
  return outputs;
}

Progress MicroBatches::NewProgress() const {
  const Position& position = checkpoint_->position;
  Progress progress{.batch_id = position.next_batch,
                    .timestamp = spec_.clock->Now(),
                    .workers = resources_.workers(),
                    .sink = sinks_.at(kOutput)->Description()};
  if (!physical_->watermarks.empty()) progress.watermark = position.watermark;
  for (const auto& input : inputs_) {
    const std::optional<std::string>& offset = position.offsets.at(input->id());
    progress.sources.push_back({input->Description(), offset, offset, offset});
  }
  return progress;
}

Progress MicroBatches::IdleProgress() const {
  Progress progress = NewProgress();
  progress.phases.emplace_back("latestOffset", progress.duration = finding_micros_);
  if (previous_start_ == 0) return progress;
  Progress latest;
  latest.Measure(*physical_);
  progress.states = std::move(latest.states);
  for (Progress::State& state : progress.states) state.updated = state.removed = state.dropped = 0;
  return progress;
}

int64_t MicroBatches::NextPollTime() {
  const int64_t now = spec_.clock->Now();
  int64_t next = watermarks_->NextIdleTime(now);
  for (const auto& input : inputs_) next = std::min(next, now + input->stream().PollMicros());
  return next;
}

void MicroBatches::Close() {
  if (!std::exchange(checkpoint_->position.staged, {}).empty()) checkpoint_->Write();
  checkpoint_->Close();
}

}  // namespace tailrace
