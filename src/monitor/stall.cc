#include "monitor/stall.h"

#include <algorithm>
#include <ranges>
#include <tuple>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tailrace::monitor {
namespace {

// A pause that is shorter than this needs no explaining.
constexpr int64_t kPatience = 5 * kMicrosPerSecond;
// Inputs that all move are rarely level, so only this much of a gap counts.
constexpr int64_t kNotableGap = 60 * kMicrosPerSecond;

std::string Spoken(int64_t micros) {
  const int64_t seconds = micros / kMicrosPerSecond;
  if (seconds < 120) return fmt::format("{} s", seconds);
  if (seconds < 2 * 3600) return fmt::format("{} min", seconds / 60);
  if (seconds < 2 * 86400) return fmt::format("{} h", seconds / 3600);
  return fmt::format("{} days", seconds / 86400);
}

std::string Rows(int64_t count) { return fmt::format("{} row{}", count, count == 1 ? "" : "s"); }

// Whether something that last happened then has since missed its turn.
bool IsOverdue(const RunSummary& run, std::optional<int64_t> last, int64_t now) {
  return now - last.value_or(run.started_at) >= kPatience + (last ? run.trigger_interval : 0);
}

std::string WatermarkPlace(const RunSummary& run) {
  return run.watermark ? "at " + IsoTime(*run.watermark) : "at its start";
}

std::optional<Stall> BusyFor(const RunSummary& run, int64_t now) {
  const int64_t busy = now - run.activity_since;
  if (busy < kPatience) return std::nullopt;
  if (run.activity == Activity::kAskingSources) {
    return Stall{"slow_source",
                 fmt::format("The sources were asked for new data {} ago, and have not answered. "
                             "One may be out of reach.",
                             Spoken(busy))};
  }
  if (run.activity != Activity::kRunningBatch) return std::nullopt;
  return Stall{"slow_batch",
               fmt::format("A batch has been running for {}, and its output appears when it ends. "
                           "It may be large, or be waiting for a source, a Python function or the "
                           "sink.",
                           Spoken(busy))};
}

std::optional<Stall> MostlyRejected(const RunSummary& run) {
  const Tally& since = run.since_output;
  const std::tuple<int64_t, const char*, const char*> kinds[] = {
      {since.late_rows, "late_rows", "came behind the watermark, and were dropped as late"},
      {since.malformed_rows, "malformed_rows", "were malformed. The log has the first cause"},
      {since.null_time_rows, "null_event_times", "had no event time"},
      {since.future_rows, "future_rows",
       "were too far in the future to move the watermark. See "
       "spark.tailrace.watermark.maxFutureSkew"}};
  for (const auto& [count, cause, words] : kinds) {
    if (2 * count <= since.input_rows) continue;
    return Stall{cause, fmt::format("Of the {} read in that time, {} {}.", Rows(since.input_rows),
                                    count, words)};
  }
  return std::nullopt;
}

std::optional<Stall> HeldBack(const RunSummary& run, int64_t now) {
  if (run.watermark_waits) {
    return Stall{"initial_snapshot",
                 fmt::format("The watermark stays {} until the first snapshot of a Delta table has "
                             "been read in full, since its files are not in time order.",
                             WatermarkPlace(run))};
  }
  std::vector<std::string> holders;
  bool silent = false;
  for (const RunSummary::EventClock& clock : run.clocks) {
    if (!HoldsWatermark(run, clock, now)) continue;
    const bool overdue = IsOverdue(run, clock.last_rows_at, now);
    std::string why = "which has had no rows";
    if (clock.newest) {
      why = overdue ? why + " for " + Spoken(now - *clock.last_rows_at)
                    : "whose newest event is from " + IsoTime(*clock.newest);
    }
    holders.push_back(fmt::format("`{}` of {}, {}", clock.column, clock.sources, why));
    silent |= overdue;
  }
  if (holders.empty()) return std::nullopt;
  return Stall{"watermark_held",
               fmt::format("The watermark is held back {} by {}. It follows the slowest input.{}",
                           WatermarkPlace(run), fmt::join(holders, ", and by "),
                           silent ? " With spark.tailrace.watermark.idleTimeout it would pass "
                                    "over a silent one."
                                  : "")};
}

std::optional<Stall> Starved(const RunSummary& run, int64_t now) {
  std::optional<int64_t> last;
  for (const RunSummary::Source& source : run.sources) last = std::max(last, source.last_rows_at);
  if (!IsOverdue(run, last, now)) return std::nullopt;
  std::vector<std::string_view> names;
  for (const Progress::Source& source : run.latest->sources) names.push_back(source.description);
  std::string text = fmt::format("No rows have arrived from {} {}.", fmt::join(names, " or "),
                                 last ? "for " + Spoken(now - *last) : "since the query started");
  if (!run.clocks.empty() && run.levels.state_rows > 0) {
    text += fmt::format(" Only newer events move the watermark, so it stays {}, with {} in state.",
                        WatermarkPlace(run), Rows(*run.levels.state_rows));
  }
  return Stall{"no_input", text};
}

Stall Absorbed(const RunSummary& run, int64_t now) {
  const std::string read = Rows(run.since_output.input_rows);
  if (run.clocks.empty() || run.levels.state_rows <= 0) {
    return {"filtered", fmt::format("The query has read {} in that time, and none has come through "
                                    "its filters, joins or deduplication.",
                                    read)};
  }
  if (IsOverdue(run, run.watermark_moved_at, now)) {
    return {"event_time_still",
            fmt::format("The query has read {} in that time, but their event times do not advance, "
                        "so the watermark has stayed {} for {}.",
                        read, WatermarkPlace(run), Spoken(now - run.watermark_moved_at))};
  }
  return {"awaiting_watermark",
          fmt::format("The query has read {} in that time, and holds {} in state. A window is "
                      "written when the watermark, now {}, passes its end.",
                      read, Rows(*run.levels.state_rows), WatermarkPlace(run))};
}

std::optional<Stall> Diagnose(const RunSummary& run, int64_t now) {
  if (auto stall = BusyFor(run, now)) return stall;
  if (!run.latest) return std::nullopt;
  if (run.activity == Activity::kAwaitingTrigger && run.levels.output_rows > 0) {
    return Stall{"awaiting_trigger",
                 fmt::format("The next trigger is due in {}.",
                             Spoken(run.trigger_interval - now % run.trigger_interval))};
  }
  if (auto stall = MostlyRejected(run)) return stall;
  if (auto stall = HeldBack(run, now)) return stall;
  if (auto stall = Starved(run, now)) return stall;
  if (run.since_output.input_rows == 0) return std::nullopt;
  return Absorbed(run, now);
}

}  // namespace

std::optional<Stall> ExplainStall(const RunSummary& run, int64_t now) {
  const int64_t quiet = now - run.last_output_at.value_or(run.started_at);
  if (!run.active() || quiet < kPatience) return std::nullopt;
  std::optional<Stall> stall = Diagnose(run, now);
  if (stall) stall->explanation.insert(0, fmt::format("No output for {}. ", Spoken(quiet)));
  return stall;
}

bool HoldsWatermark(const RunSummary& run, const RunSummary::EventClock& clock, int64_t now) {
  const auto place = [](const RunSummary::EventClock& any) { return any.Watermark().value_or(0); };
  const auto [slowest, fastest] = std::ranges::minmax(run.clocks | std::views::transform(place));
  const int64_t watermark = run.watermark.value_or(0);
  if (IsOverdue(run, run.watermark_moved_at, now))
    return place(clock) <= watermark && fastest > watermark;
  // An input that is behind a moving watermark has been passed over, and holds nothing.
  return place(clock) == slowest && slowest >= watermark && fastest - slowest > kNotableGap;
}

}  // namespace tailrace::monitor
