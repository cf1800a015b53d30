#include "runtime/streaming_query.h"

#include <algorithm>
#include <chrono>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/log.h"
#include "base/secrets.h"
#include "base/uuid.h"
#include "operators/event_time.h"
#include "runtime/query_history.h"

namespace tailrace {
namespace {

using std::chrono::microseconds;

Json EventFor(const QueryIdentity& query) { return {{"id", query.id}, {"runId", query.run_id}}; }

}  // namespace

StreamingQuery::StreamingQuery(StreamSpec spec, Trigger trigger, std::optional<std::string> name,
                               Resources resources, QueryHistories& histories,
                               std::function<void(StreamingQuery&, const QueryEvent&)> on_event)
    : trigger_(trigger),
      clock_(*spec.clock),
      progress_kept_(spec.settings.conf.GetInt("spark.sql.streaming.numRecentProgressUpdates", 1)
                         .value_or(100)),
      idle_report_interval_(
          spec.settings.conf.GetDuration("spark.sql.streaming.noDataProgressEventInterval")
              .value_or(10 * kMicrosPerSecond)),
      on_event_(std::move(on_event)) {
  batches_.emplace(std::move(spec), resources,
                   QuerySignals{[this] { Wake(); }, stopping_, cancelled_});
  identity_ = {batches_->query_id(), NewUuid(), std::move(name)};
  explanation_ = Redact(batches_->explanation());
  // Before start() returns, so that what arrives afterwards is left for the next run. A batch that
  // is to be replayed has to run first.
  if (trigger_.kind != Trigger::Kind::kInterval && !batches_->HasPending()) batches_->FixEnd();
  history_ = histories.Begin({.identity = identity_,
                              .plan = explanation_,
                              .trigger_interval = trigger_.interval_micros,
                              .started_at = clock_.Now()});
  thread_ = std::jthread([this] { Serve(); });
}

StreamingQuery::~StreamingQuery() { Stop(); }

void StreamingQuery::Serve() {
  std::optional<Error> cause;
  // An abandoned batch has changed nothing in the checkpoint, so that is a clean stop too.
  const auto attempt = [&](const std::function<void()>& step) {
    try {
      step();
    } catch (...) {
      const Error error = CurrentError();
      const bool blames_other = error.condition() == "CONCURRENT_STREAM_LOG_UPDATE";
      if (!(stopping_ && error.condition() == "OPERATION_CANCELED") && (!cause || blames_other))
        cause = error;
    }
  };
  attempt([&] { trigger_.kind == Trigger::Kind::kInterval ? RunUntilStopped() : RunToEnd(); });
  if (!cause) attempt([&] { batches_->Close(); });
  // A writer that has been replaced can trip over the files that its successor has swept away.
  if (cause) attempt([&] { batches_->BlameOtherWriter(); });
  batches_.reset();

  Json event = EventFor(identity_);
  event["exception"] = cause ? Json(cause->what()) : Json();
  event["errorClassOnException"] = cause ? Json(cause->condition()) : Json();
  if (cause) {
    Log(LogLevel::kError, "Query {} failed: {}", identity_.Label(), cause->what());
    history_->NoteFailure({clock_.Now(), cause->what()});
    const std::scoped_lock lock(mutex_);
    failure_.emplace(ErrorKind::kStreamingQuery, "STREAM_FAILED",
                     fmt::format("Query [id = {}, runId = {}] terminated with exception: {}",
                                 identity_.id, identity_.run_id, cause->what()));
  }
  const Activity clean_end = stopping_ ? Activity::kStopped : Activity::kFinished;
  history_->Note(cause ? Activity::kFailed : clean_end, clock_.Now());
  on_event_(*this, {QueryEvent::Kind::kTerminated, [&] { return ToText(event); }});
  const std::scoped_lock lock(mutex_);
  status_ = {
      .message = cause ? fmt::format("Terminated with exception: {}", cause->what()) : "Stopped",
      .active = false};
  changed_.notify_all();
}

void StreamingQuery::RunUntilStopped() {
  const int64_t interval = trigger_.interval_micros;
  while (!stopping_) {
    const int64_t began = clock_.Now();
    std::unique_lock lock(mutex_);
    const int64_t ticket = tickets_taken_;
    const bool awaited = ticket > tickets_served_;
    woken_ = false;
    lock.unlock();
    if (awaited) batches_->Refresh();
    const bool found = FindBatch(false);
    if (found) {
      RunBatch(interval == 0);
    } else {
      ReportIdle();
    }
    if (!found && awaited) {
      batches_->Flush();
      lock.lock();
      tickets_served_ = ticket;
      lock.unlock();
      changed_.notify_all();
    }
    if (interval > 0) {
      SetStatus("Waiting for next trigger", Activity::kAwaitingTrigger);
      const int64_t next = (began / interval + 1) * interval;
      while (!stopping_ && clock_.Now() < next) SleepUntil(std::min(next, batches_->Tend()), false);
    } else if (!found) {
      SleepUntil(std::min({batches_->Tend(), batches_->NextPollTime(),
                           AddSpan(last_report_, idle_report_interval_)}),
                 true);
    }
  }
}

void StreamingQuery::RunToEnd() {
  if (batches_->HasPending()) {
    RunBatch(false);
    batches_->FixEnd();
  }
  const bool once = trigger_.kind == Trigger::Kind::kOnce;
  while (!stopping_ && FindBatch(once)) {
    RunBatch(!once);
    if (once) return;
  }
  if (last_report_ == kBeforeAll) ReportIdle();
}

bool StreamingQuery::FindBatch(bool unlimited) {
  if (batches_->HasPending()) return true;
  history_->Note(Activity::kAskingSources, clock_.Now());
  return batches_->Find(unlimited);
}

void StreamingQuery::RunBatch(bool look_ahead) {
  SetStatus("Processing new data", Activity::kRunningBatch);
  const auto progress = std::make_shared<const Progress>(batches_->Run(look_ahead));
  Record(progress, QueryEvent::Kind::kProgress);
  LogBatch(*progress);
}

void StreamingQuery::ReportIdle() {
  SetStatus("Waiting for data to arrive", Activity::kAwaitingData);
  if (clock_.Now() < AddSpan(last_report_, idle_report_interval_)) return;
  batches_->Settle();
  Record(std::make_shared<const Progress>(batches_->IdleProgress()), QueryEvent::Kind::kIdle);
}

void StreamingQuery::Record(const std::shared_ptr<const Progress>& progress,
                            QueryEvent::Kind kind) {
  history_->Record(progress, kind == QueryEvent::Kind::kIdle);
  {
    const std::scoped_lock lock(mutex_);
    progress_.push_back(progress);
    if (progress_.size() > progress_kept_) progress_.pop_front();
  }
  const bool first = std::exchange(last_report_, clock_.Now()) == kBeforeAll;
  if (kind == QueryEvent::Kind::kProgress) {
    on_event_(*this, {kind, [&] {
                        return fmt::format(R"({{"progress":{}}})",
                                           ProgressJson(identity_, *progress));
                      }});
  } else if (!first) {
    Json event = EventFor(identity_);
    event["timestamp"] = IsoTime(progress->timestamp);
    on_event_(*this, {kind, [&] { return ToText(event); }});
  }
}

// At hundreds of batches a second, a line for each would drown everything else.
void StreamingQuery::LogBatch(const Progress& progress) {
  const auto due = [&](int64_t& last, int64_t interval) {
    return last_report_ - last >= interval && (last = last_report_, true);
  };
  constexpr int64_t kWarningInterval = 60 * kMicrosPerSecond;
  constexpr std::array kKinds = {"late rows", "rows with a null event time", "malformed records"};
  for (size_t i = 0; i < kKinds.size(); ++i) {
    if (progress.rejected[i] == 0 || !due(last_warnings_[i], kWarningInterval)) continue;
    Log(LogLevel::kWarning, "Query {}, batch {}: {}: {}. The first is from {}", identity_.Label(),
        progress.batch_id, kKinds[i], progress.rejected[i], batches_->first_rejects()[i]);
  }
  if (progress.too_far_ahead > 0 && due(last_warnings_.back(), kWarningInterval)) {
    Log(LogLevel::kWarning,
        "Query {}, batch {}: rows too far in the future to move the watermark: {}. See "
        "spark.tailrace.watermark.maxFutureSkew",
        identity_.Label(), progress.batch_id, progress.too_far_ahead);
  }
  constexpr int64_t kBatchesAlwaysLogged = 10;
  if (!due(last_log_, ++batches_run_ <= kBatchesAlwaysLogged ? 0 : kMicrosPerSecond)) return;
  Log(LogLevel::kInfo, "Query {}, batch {}: {} rows in, {} out, {:.1f} ms{}", identity_.Label(),
      progress.batch_id, progress.input_rows(), progress.output_rows,
      static_cast<double>(progress.duration) / kMicrosPerMilli,
      progress.watermark ? ", watermark " + IsoTime(*progress.watermark) : "");
}

void StreamingQuery::SetStatus(const char* message, Activity activity) {
  history_->Note(activity, clock_.Now());
  const bool busy = activity == Activity::kRunningBatch;
  const std::scoped_lock lock(mutex_);
  status_ = {message, busy, busy};
}

void StreamingQuery::SleepUntil(int64_t time, bool wakeable) {
  std::unique_lock lock(mutex_);
  while (!stopping_ && !(wakeable && woken_) && clock_.Now() < time) {
    changed_.wait_for(lock, microseconds(time - clock_.Now()));
  }
}

void StreamingQuery::Wake() {
  const std::scoped_lock lock(mutex_);
  woken_ = true;
  changed_.notify_all();
}

std::string StreamingQuery::StartedEventJson() const {
  Json event = EventFor(identity_);
  event["name"] = identity_.name ? Json(*identity_.name) : Json();
  event["timestamp"] = IsoTime(clock_.Now());
  return ToText(event);
}

StreamingQuery::Status StreamingQuery::status() const {
  const std::scoped_lock lock(mutex_);
  return status_;
}

std::vector<std::string> StreamingQuery::RecentProgress(size_t most) const {
  std::unique_lock lock(mutex_);
  const std::vector recent(
      progress_.end() - static_cast<ptrdiff_t>(std::min(most, progress_.size())), progress_.end());
  lock.unlock();
  std::vector<std::string> texts;
  for (const auto& progress : recent) texts.push_back(ProgressJson(identity_, *progress));
  return texts;
}

std::optional<Error> StreamingQuery::failure() const {
  const std::scoped_lock lock(mutex_);
  failure_seen_ = failure_.has_value();
  return failure_;
}

bool StreamingQuery::HasUnseenFailure() const {
  const std::scoped_lock lock(mutex_);
  return failure_ && !failure_seen_;
}

void StreamingQuery::Stop() {
  // Ctrl-C reaches the job too, whose own clean-up must not abandon a batch that is being drained.
  if (!stopping_.exchange(true)) cancelled_ = true;
  Drain();
}

void StreamingQuery::Drain() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
  changed_.wait(lock, [&] { return !status_.active; });
}

int64_t StreamingQuery::TakeTicket() {
  const std::scoped_lock lock(mutex_);
  woken_ = true;
  changed_.notify_all();
  return ++tickets_taken_;
}

bool StreamingQuery::AwaitTermination(int64_t timeout_micros) const {
  return AwaitProcessed(kNever, timeout_micros);
}

bool StreamingQuery::AwaitProcessed(int64_t ticket, int64_t timeout_micros) const {
  std::unique_lock lock(mutex_);
  const bool done = changed_.wait_for(lock, microseconds(timeout_micros),
                                      [&] { return !status_.active || tickets_served_ >= ticket; });
  if (status_.active || !failure_) return done;
  failure_seen_ = true;
  throw Error(*failure_);
}

}  // namespace tailrace
