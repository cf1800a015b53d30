// A query's figures over time, in bounded memory however many batches it runs.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "base/clock.h"

namespace tailrace {

// By Spark's names.
inline constexpr std::array kPhases = {"latestOffset", "walCommit", "getBatch", "addBatch",
                                       "commitOffsets"};
// What each kind of source counts its backlog in.
inline constexpr std::array kBacklogUnits = {"records", "files", "commits"};

// What a query did over some time. Times and spans are in microseconds.
struct Tally {
  // These add up.
  int64_t batches = 0;
  int64_t input_rows = 0;
  int64_t output_rows = 0;
  // A run's first batch has no batch before it, so its rows count towards no input rate.
  int64_t arrived_rows = 0;
  int64_t elapsed = 0;
  int64_t busy = 0;
  std::array<int64_t, kPhases.size()> phases{};
  int64_t late_rows = 0;
  int64_t null_time_rows = 0;
  int64_t malformed_rows = 0;
  int64_t future_rows = 0;

  // Of these the highest is kept, so that a spike stays visible at any scale.
  int64_t longest_batch = 0;
  std::optional<int64_t> watermark_lag;
  std::array<std::optional<int64_t>, kBacklogUnits.size()> backlog;
  std::optional<int64_t> state_rows;
  std::optional<int64_t> state_bytes;

  void Add(const Tally& other);
  // Rows a second: as they arrive, and while a batch is running.
  std::optional<double> InputRate() const;
  std::optional<double> ProcessRate() const;
};

// The recent past is kept second by second, and the distant past in longer steps. Not thread-safe.
class TimeSeries {
 public:
  struct Point {
    int64_t time;  // Where its step begins.
    Tally tally;
  };
  struct Excerpt {
    int64_t step;
    std::vector<Point> points;  // In time order. A step with no report has none.
  };

  void Add(int64_t time, const Tally& tally);
  // The `span` that ends at `now`, in the shortest steps that reach back so far.
  Excerpt Last(int64_t span, int64_t now) const;

 private:
  struct Tier {
    int64_t step;
    int64_t reach;
    std::deque<Point> points;
  };

  static constexpr int64_t kMinute = 60 * kMicrosPerSecond;
  std::array<Tier, 3> tiers_ = {Tier{kMicrosPerSecond, 15 * kMinute},
                                Tier{10 * kMicrosPerSecond, 180 * kMinute},
                                Tier{2 * kMinute, 2 * kMicrosPerDay}};
};

}  // namespace tailrace
