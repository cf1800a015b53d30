#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/options.h"
#include "operators/watermark.h"

namespace tailrace {

inline constexpr std::string_view kWatermarkPolicyKey =
    "spark.sql.streaming.multipleWatermarkPolicy";

// Combines the inputs' event times into the query's one watermark, in whole milliseconds as Spark
// does. Only that one is checkpointed: after a restart each input starts again from the epoch.
class WatermarkTracker {
 public:
  WatermarkTracker(const std::vector<WatermarkOperator*>& operators, const Options& conf,
                   int64_t now);

  // Takes in what the operators saw in the batch that has just run.
  void Observe(const std::vector<WatermarkOperator::Seen>& seen, int64_t now);
  // The watermark for a batch that starts now, given the one so far.
  int64_t Advance(int64_t watermark, int64_t now) const;
  // When an input will next count as idle, which can move the watermark without any row.
  int64_t NextIdleTime(int64_t now) const;

 private:
  struct Input {
    const WatermarkOperator* op;
    int64_t watermark;
    int64_t last_active;
  };

  std::vector<Input> inputs_;
  bool follows_fastest_;
  int64_t idle_timeout_;
};

}  // namespace tailrace
