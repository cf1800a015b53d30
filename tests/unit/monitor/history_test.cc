#include <random>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "monitor/stall.h"
#include "runtime/query_history.h"

namespace tailrace::monitor {
namespace {

using testing::HasSubstr;

constexpr int64_t kSecond = kMicrosPerSecond;
constexpr int64_t kHour = 3600 * kSecond;
constexpr int64_t kStart = 1'709'287'200 * kSecond;  // 2024-03-01T10:00:00Z

int64_t RowsIn(const TimeSeries::Excerpt& excerpt) {
  int64_t rows = 0;
  for (const TimeSeries::Point& point : excerpt.points) rows += point.tally.input_rows;
  return rows;
}

TEST(TimeSeries, KeepsDaysInBoundedSpaceAndKeepsSpikes) {
  TimeSeries series;
  const int64_t end = kStart + 50 * kHour;
  for (int64_t time = kStart; time < end; time += kSecond / 2)
    series.Add(time, {.input_rows = 1, .longest_batch = time == end - 40 * kHour ? 999 : 1});
  for (const int64_t span : {kHour / 60, kHour / 4, 3 * kHour, 48 * kHour}) {
    EXPECT_EQ(RowsIn(series.Last(span, end)), 2 * span / kSecond);
    EXPECT_LE(series.Last(span, end).points.size(), 1440);
  }
  const auto all = series.Last(1000 * kHour, end).points;
  EXPECT_LE(all.size(), 1441);
  EXPECT_EQ(std::ranges::count(all, 999, [](auto& point) { return point.tally.longest_batch; }), 1);
}

TEST(TimeSeries, LosesNoRowAndStaysInOrderWhateverTheClockDoes) {
  std::mt19937_64 random(1);
  for (int count = 0; count < 200; ++count) {
    TimeSeries series;
    for (int i = 0; i < count; ++i)
      series.Add(kStart + random() % (600 * kSecond), {.input_rows = 1});
    for (const int64_t span : {900 * kSecond, 2 * kHour, 24 * kHour}) {
      const TimeSeries::Excerpt excerpt = series.Last(span, kStart + 600 * kSecond);
      ASSERT_EQ(RowsIn(excerpt), count);
      ASSERT_EQ(std::ranges::adjacent_find(excerpt.points, std::greater_equal(),
                                           &TimeSeries::Point::time),
                excerpt.points.end());
    }
  }
}

TEST(QueryHistories, ARestartContinuesAndOldQueriesAreForgotten) {
  QueryHistories histories;
  const auto begin = [&](const std::string& id, std::optional<std::string> name) {
    return histories.Begin({.identity = QueryIdentity{id, "run", std::move(name)}});
  };
  const auto first = begin("a", "orders");
  EXPECT_NE(begin("b", "orders"), first);  // Another session's, since the first still runs.
  first->Note(Activity::kFailed, kStart);
  EXPECT_EQ(begin("a", std::nullopt), first);
  EXPECT_EQ(first->Summary(kStart).restarts, 1);
  for (int i = 0; i < 500; ++i) begin(std::to_string(i), {})->Note(Activity::kFinished, kStart);
  EXPECT_EQ(histories.All().size(), 2 + 100 + 1);
  EXPECT_EQ(histories.All().front(), first);
}

// A query over `views` and `clicks` that runs a batch each second.
class StallTest : public testing::Test {
 protected:
  struct Script {
    std::optional<int64_t> views;  // The newest event of each, in seconds after kStart.
    std::optional<int64_t> clicks;
    int64_t watermark = 0;
    int64_t output = 0;
    int64_t late = 0;
    bool stateful = true;
  };

  void SetUp() override { history_.Begin({.started_at = kStart}); }

  void Run(int seconds, const std::function<Script(int)>& script_at) {
    for (int second = 0; second < seconds; ++second, now_ += kSecond) {
      const Script script = script_at(second);
      Progress progress{.timestamp = now_, .output_rows = script.output, .rejected = {script.late}};
      for (const auto& [name, newest] :
           {std::pair("views", script.views), {"clicks", script.clicks}}) {
        progress.sources.push_back({.description = name, .rows = newest ? 10 : 0});
        if (script.stateful) progress.clocks.emplace_back("time", name, 0, newest.transform(At));
      }
      if (script.stateful) {
        progress.watermark = At(script.watermark);
        progress.states.push_back({"join", 42});
      }
      history_.Record(std::make_shared<Progress>(progress), false);
    }
  }

  std::string Why() const {
    const std::optional<Stall> stall = ExplainStall(history_.Summary(now_).run, now_);
    return stall ? stall->cause + ": " + stall->explanation : "none";
  }

  static int64_t At(int64_t seconds) { return kStart + seconds * kSecond; }

  QueryHistory history_;
  int64_t now_ = kStart;
};

TEST_F(StallTest, ThereIsNoneWhileOutputComesOrAfterTheEnd) {
  Run(20, [](int s) { return Script{s, s, s - 1, s % 3}; });
  EXPECT_EQ(Why(), "none");
  history_.Note(Activity::kStopped, now_);
  now_ += kHour;
  EXPECT_EQ(Why(), "none");
}

TEST_F(StallTest, NamesASilentInput) {
  Run(200, [](int s) { return Script{s, s == 0 ? std::optional(0) : std::nullopt}; });
  EXPECT_EQ(Why(),
            "watermark_held: No output for 3 min. The watermark is held back at "
            "2024-03-01T10:00:00.000Z by `time` of clicks, which has had no rows for 3 min. It "
            "follows the slowest input. With spark.tailrace.watermark.idleTimeout it would pass "
            "over a silent one.");
}

TEST_F(StallTest, NamesAnInputThatMovesFarBehind) {
  Run(10, [](int s) { return Script{s, s + 3600, s - 1}; });
  EXPECT_THAT(Why(),
              HasSubstr("by `time` of views, whose newest event is from 2024-03-01T10:00:09"));
}

TEST_F(StallTest, DoesNotBlameAnInputThatIsPassedOver) {
  Run(100, [](int s) { return Script{s, std::nullopt, s - 1}; });
  EXPECT_THAT(Why(), HasSubstr("awaiting_watermark: No output for 100 s. The query has read 1000 "
                               "rows in that time, and holds 42 rows in state."));
}

TEST_F(StallTest, TellsTheOtherCausesApart) {
  const std::pair<const char*, std::function<Script(int)>> cases[] = {
      {"no_input", [](int) { return Script{}; }},
      {"late_rows", [](int) { return Script{.views = -5, .clicks = -5, .late = 19}; }},
      {"initial_snapshot", [](int s) { return Script{s + 1, s + 1}; }},
      {"event_time_still", [](int) { return Script{0, 0}; }},
      {"filtered", [](int s) { return Script{.views = s, .stateful = false}; }}};
  for (const auto& [cause, script] : cases) {
    history_.Begin({.started_at = now_});
    Run(10, script);
    EXPECT_THAT(Why(), testing::StartsWith(cause));
  }
}

TEST_F(StallTest, SaysWhatTheQueryWaitsFor) {
  history_.Begin({.trigger_interval = 60 * kSecond, .started_at = kStart});
  Run(1, [](int) { return Script{.views = 0, .output = 1}; });
  for (const auto& [activity, words] :
       {std::pair(Activity::kAwaitingTrigger, "next trigger is due in 49 s"),
        {Activity::kRunningBatch, "batch has been running for 10 s"},
        {Activity::kAskingSources, "asked for new data 10 s ago"}}) {
    history_.Note(activity, now_);
    now_ += 10 * kSecond;
    EXPECT_THAT(Why(), HasSubstr(words));
  }
}

}  // namespace
}  // namespace tailrace::monitor
