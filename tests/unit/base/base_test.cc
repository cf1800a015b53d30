#include <atomic>

#include <gtest/gtest.h>

#include "base/error.h"
#include "base/memory_budget.h"
#include "base/near_names.h"
#include "base/settings.h"
#include "base/thread_pool.h"

namespace tailrace {
namespace {

TEST(Options, ParsesSizesAndSpans) {
  EXPECT_EQ(ParseBytes("256m"), 256 << 20);
  EXPECT_EQ(ParseBytes(" 4GB "), int64_t{4} << 30);
  EXPECT_EQ(ParseBytes("99999999999t"), std::nullopt);
  EXPECT_EQ(ParseBytes("-1"), std::nullopt);
  EXPECT_EQ(ParseDuration("30s"), 30'000'000);
  EXPECT_EQ(ParseDuration("5ms"), 5000);
  EXPECT_EQ(ParseDuration("24 hours"), 86'400'000'000);
  EXPECT_EQ(ParseDuration("250"), 250'000);
  EXPECT_EQ(ParseDuration("soon"), std::nullopt);
}

TEST(Options, KeysIgnoreCaseAndBadValuesFail) {
  const Options options = {{"maxFilesPerTrigger", "0"}, {"HEADER", "True"}};
  EXPECT_TRUE(options.GetBool("header", false));
  EXPECT_EQ(options.GetInt("MAXFILESPERTRIGGER", 0), 0);
  EXPECT_THROW(options.GetInt("maxFilesPerTrigger", 1), Error);
}

TEST(TimeZones, AcceptsJavasSpellingsAndNoPaths) {
  const auto offset = [](const char* name) {
    return LoadTimeZone(name).At(absl::UnixEpoch()).offset;
  };
  EXPECT_EQ(offset("+05:30"), 19'800);
  EXPECT_EQ(offset("GMT-8"), -28'800);
  EXPECT_EQ(offset("-0130"), -5400);
  EXPECT_EQ(offset("Asia/Jakarta"), 25'200);
  for (const char* bad : {"+19:00", "Mars", "/etc/localtime", "../zoneinfo/UTC", ""}) {
    EXPECT_THROW(LoadTimeZone(bad), Error) << bad;
  }
}

TEST(NearNames, PutsTheNearestFirst) {
  EXPECT_EQ(NearNames("contry", {"zone", "Country", "county"}), "Country, county, zone");
}

TEST(ThreadPool, NestedCallsRunEveryTask) {
  ThreadPool pool(3);
  std::atomic<int> sum = 0;
  pool.ParallelFor(10, [&](int i) { pool.ParallelFor(10, [&](int j) { sum += 10 * i + j; }); });
  EXPECT_EQ(sum, 99 * 100 / 2);
}

TEST(ThreadPool, AFailureReachesTheCallerAndThePoolLivesOn) {
  ThreadPool pool(3);
  EXPECT_THROW(pool.ParallelFor(100, [](int i) { TAILRACE_CHECK(i != 7); }), Error);
  std::atomic<int> runs = 0;
  pool.ParallelFor(5, [&](int) { ++runs; });
  EXPECT_EQ(runs, 5);
}

TEST(MemoryBudget, AsksOnlyLargeHoldersToSpill) {
  MemoryBudget budget(1 << 20);
  Reservation small(budget);
  {
    Reservation large(budget);
    EXPECT_TRUE(large.Resize(1 << 20));
    EXPECT_TRUE(small.Resize(100));
    EXPECT_FALSE(large.Resize(1 << 20));
  }
  EXPECT_EQ(budget.used(), 100);
}

}  // namespace
}  // namespace tailrace
