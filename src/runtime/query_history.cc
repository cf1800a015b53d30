#include "runtime/query_history.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include <absl/strings/numbers.h>

#include "operators/event_time.h"

namespace tailrace {
namespace {

void Raise(std::optional<int64_t>& level, int64_t amount) { level = level.value_or(0) + amount; }

void AddBacklog(const Progress::Source& source, Tally& tally) {
  // In the order of kBacklogUnits.
  constexpr std::array kMetrics = {"avgOffsetsBehindLatest", "numFilesOutstanding",
                                   "numCommitsOutstanding"};
  for (const auto& [name, text] : source.metrics) {
    const auto unit = std::ranges::find(kMetrics, name) - kMetrics.begin();
    double value = 0;
    if (unit == kMetrics.size() || !absl::SimpleAtod(text, &value)) continue;
    // Kafka's is a mean over the partitions, which its offset lists with commas between them.
    if (unit == 0 && source.end) value *= 1 + std::ranges::count(*source.end, ',');
    Raise(tally.backlog[unit], std::llround(value));
  }
}

void AddBatch(const Progress& progress, Tally& tally) {
  tally.batches = 1;
  tally.input_rows = progress.input_rows();
  tally.output_rows = progress.output_rows;
  tally.busy = tally.longest_batch = progress.duration;
  for (const auto& [phase, micros] : progress.phases) {
    for (size_t i = 0; i < kPhases.size(); ++i) {
      if (std::strcmp(phase, kPhases[i]) == 0) tally.phases[i] = micros;
    }
  }
  tally.late_rows = progress.rejected[static_cast<int>(RejectReason::kLate)];
  tally.null_time_rows = progress.rejected[static_cast<int>(RejectReason::kNullTime)];
  tally.malformed_rows = progress.rejected[static_cast<int>(RejectReason::kMalformed)];
  tally.future_rows = progress.too_far_ahead;
  for (const Progress::Source& source : progress.sources) AddBacklog(source, tally);
}

Tally TallyOf(const Progress& progress, bool idle, const RunSummary& run) {
  Tally tally;
  if (idle) {
    for (size_t unit = 0; unit < tally.backlog.size(); ++unit) {
      if (run.levels.backlog[unit]) tally.backlog[unit] = 0;
    }
  } else {
    AddBatch(progress, tally);
  }
  // What a run finds at its start has arrived over an unknown time.
  if (run.latest && progress.timestamp > run.latest->timestamp) {
    tally.elapsed = progress.timestamp - run.latest->timestamp;
    tally.arrived_rows = tally.input_rows;
  }
  if (progress.watermark > 0) tally.watermark_lag = progress.timestamp - *progress.watermark;
  for (const Progress::State& state : progress.states) {
    Raise(tally.state_rows, state.total);
    Raise(tally.state_bytes, state.memory_bytes);
  }
  return tally;
}

void FollowWatermark(const Progress& progress, RunSummary& run) {
  if (progress.watermark > 0 && progress.watermark != run.watermark) {
    run.watermark = progress.watermark;
    run.watermark_moved_at = progress.timestamp;
  }
  // A batch's watermark follows from the batches before it, so this comes before its own rows.
  run.watermark_waits =
      !run.clocks.empty() && std::ranges::all_of(run.clocks, [&](const auto& clock) {
        return clock.Watermark() > run.watermark.value_or(0);
      });
  for (size_t i = 0; i < progress.clocks.size(); ++i) {
    if (i == run.clocks.size()) run.clocks.emplace_back(progress.clocks[i]);
    if (!progress.clocks[i].newest) continue;
    run.clocks[i].newest = std::max(run.clocks[i].newest, progress.clocks[i].newest);
    run.clocks[i].last_rows_at = progress.timestamp;
  }
}

void FollowRows(const Progress& progress, const Tally& tally, RunSummary& run) {
  run.sources.resize(progress.sources.size());
  for (size_t i = 0; i < run.sources.size(); ++i) {
    run.sources[i].rows += progress.sources[i].rows;
    if (progress.sources[i].rows > 0) run.sources[i].last_rows_at = progress.timestamp;
  }
  if (tally.output_rows > 0) {
    run.last_output_at = progress.timestamp + progress.duration;
    run.since_output = {};
  } else {
    run.since_output.Add(tally);
  }
}

void FollowHosts(const Progress& progress, RunSummary& run) {
  run.hosts.resize(progress.hosts.size());
  for (size_t i = 0; i < run.hosts.size(); ++i) {
    const Figures::Host before = std::exchange(run.hosts[i], progress.hosts[i]);
    run.hosts[i].input_rows += before.input_rows;
    run.hosts[i].exchanged_rows += before.exchanged_rows;
    run.hosts[i].bytes_sent += before.bytes_sent;
  }
}

}  // namespace

std::optional<double> RunSummary::RateOf(size_t host) const {
  if (latest->duration <= 0) return std::nullopt;
  return static_cast<double>(latest->hosts[host].input_rows) * kMicrosPerSecond /
         static_cast<double>(latest->duration);
}

std::optional<double> RunSummary::SkewOf(const Figures::Host& host) const {
  const auto load = [](const Figures::Host& one) { return one.input_rows + one.exchanged_rows; };
  int64_t total = 0;
  for (const Figures::Host& each : hosts) total += load(each);
  if (total == 0) return std::nullopt;
  return static_cast<double>(load(host) * std::ssize(hosts)) / static_cast<double>(total);
}

std::optional<int64_t> RunSummary::EventClock::Watermark() const {
  return newest.transform(
      [&](int64_t time) { return AddSpan(time, -delay) / kMicrosPerMilli * kMicrosPerMilli; });
}

QueryHistory::QueryHistory(const HistoryRelay& relay, const QueryIdentity& query)
    : relay_(&relay),
      key_(std::hash<std::string>()(query.name.value_or(query.id))),
      series_(relay.Inherited(key_)) {}

void QueryHistory::SendUnsent() {
  if (unsent_) relay_->Send(key_, *unsent_);
  unsent_.reset();
}

void QueryHistory::Begin(RunSummary run) {
  const std::scoped_lock lock(mutex_);
  if (!summary_.run.active()) ++summary_.restarts;
  summary_.run = std::move(run);
  summary_.run.activity_since = summary_.run.watermark_moved_at = summary_.run.started_at;
}

void QueryHistory::Note(Activity activity, int64_t now) {
  const std::scoped_lock lock(mutex_);
  summary_.run.activity = activity;
  summary_.run.activity_since = now;
  if (unsent_ && (!summary_.run.active() || now - unsent_->time >= kMicrosPerSecond)) SendUnsent();
}

void QueryHistory::NoteFailure(DatedError error) {
  const std::scoped_lock lock(mutex_);
  ++summary_.failures;
  summary_.last_error = std::move(error);
}

void QueryHistory::Record(std::shared_ptr<const Progress> progress, bool idle) {
  const std::scoped_lock lock(mutex_);
  RunSummary& run = summary_.run;
  run.levels = TallyOf(*progress, idle, run);
  series_.Add(progress->timestamp, run.levels);
  if (relay_ != nullptr) {
    const int64_t second = progress->timestamp / kMicrosPerSecond * kMicrosPerSecond;
    if (unsent_ && unsent_->time != second) SendUnsent();
    (unsent_ ? *unsent_ : unsent_.emplace(second)).tally.Add(run.levels);
  }
  summary_.totals.Add(run.levels);
  FollowWatermark(*progress, run);
  FollowRows(*progress, run.levels, run);
  FollowHosts(*progress, run);
  if (!idle) {
    run.last_batch_id = progress->batch_id;
    for (size_t i = 0; i < kDurationBounds.size(); ++i)
      summary_.batches_within[i] += progress->duration <= kDurationBounds[i] ? 1 : 0;
  }
  run.latest = std::move(progress);
}

QueryIdentity QueryHistory::identity() const {
  const std::scoped_lock lock(mutex_);
  return summary_.run.identity;
}

bool QueryHistory::active() const {
  const std::scoped_lock lock(mutex_);
  return summary_.run.active();
}

QuerySummary QueryHistory::Summary(int64_t now) const {
  const std::scoped_lock lock(mutex_);
  QuerySummary summary = summary_;
  const RunSummary& run = summary.run;
  if (!run.active() || !run.latest) return summary;
  constexpr int64_t kRecent = 10 * kMicrosPerSecond;
  const TimeSeries::Excerpt recent = series_.Last(kRecent, now);
  for (const TimeSeries::Point& point : recent.points) summary.recent.Add(point.tally);
  if (recent.points.empty()) summary.recent = run.levels;
  // Idleness is reported only now and then, and the rate should fall in between.
  if (run.activity == Activity::kAwaitingData && summary.recent.elapsed > 0)
    summary.recent.elapsed += std::max<int64_t>(0, now - run.latest->timestamp - kMicrosPerSecond);
  return summary;
}

TimeSeries::Excerpt QueryHistory::Last(int64_t span, int64_t now) const {
  const std::scoped_lock lock(mutex_);
  return series_.Last(span, now);
}

std::shared_ptr<QueryHistory> QueryHistories::Begin(RunSummary run) {
  const std::scoped_lock lock(mutex_);
  const auto ended = [](const auto& history) { return !history->active(); };
  const auto find_ended = [&](auto field) {
    return std::ranges::find_if(histories_, [&](const auto& history) {
      return ended(history) && history->identity().*field == run.identity.*field;
    });
  };
  auto earlier = find_ended(&QueryIdentity::id);
  if (earlier == histories_.end() && run.identity.name) earlier = find_ended(&QueryIdentity::name);
  if (earlier == histories_.end()) {
    earlier = histories_.insert(earlier, relay_ != nullptr
                                             ? std::make_shared<QueryHistory>(*relay_, run.identity)
                                             : std::make_shared<QueryHistory>());
  }
  const std::shared_ptr<QueryHistory> history = *earlier;
  history->Begin(std::move(run));
  constexpr int kMostEnded = 100;
  for (auto count = std::ranges::count_if(histories_, ended); count > kMostEnded; --count)
    histories_.erase(std::ranges::find_if(histories_, ended));
  return history;
}

std::vector<std::shared_ptr<const QueryHistory>> QueryHistories::All() const {
  const std::scoped_lock lock(mutex_);
  return {histories_.begin(), histories_.end()};
}

}  // namespace tailrace
