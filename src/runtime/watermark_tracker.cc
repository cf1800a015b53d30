#include "runtime/watermark_tracker.h"

#include <algorithm>

#include <absl/strings/ascii.h>

#include "base/clock.h"
#include "operators/event_time.h"

namespace tailrace {

WatermarkTracker::WatermarkTracker(const std::vector<WatermarkOperator*>& operators,
                                   const Options& conf, int64_t now)
    : idle_timeout_(conf.GetDuration("spark.tailrace.watermark.idleTimeout").value_or(kNever)) {
  for (const WatermarkOperator* op : operators) inputs_.push_back({op, 0, now});
  const std::string policy = absl::AsciiStrToLower(conf.Get(kWatermarkPolicyKey, "min"));
  if (policy != "min" && policy != "max") conf.FailValue(kWatermarkPolicyKey, "min or max");
  follows_fastest_ = policy == "max";
}

void WatermarkTracker::Observe(const std::vector<WatermarkOperator::Seen>& seen, int64_t now) {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (seen[i].count == 0) continue;
    Input& input = inputs_[i];
    const int64_t time = AddSpan(seen[i].latest, -*input.op->time().delay_micros);
    input.watermark = std::max(input.watermark, time / kMicrosPerMilli * kMicrosPerMilli);
    input.last_active = now;
  }
}

int64_t WatermarkTracker::Advance(int64_t watermark, int64_t now) const {
  int64_t slowest_active = kNever;
  int64_t fastest = 0;
  for (const Input& input : inputs_) {
    fastest = std::max(fastest, input.watermark);
    if (now - input.last_active < idle_timeout_) {
      slowest_active = std::min(slowest_active, input.watermark);
    }
  }
  return std::max(watermark, follows_fastest_ ? fastest : std::min(fastest, slowest_active));
}

int64_t WatermarkTracker::NextIdleTime(int64_t now) const {
  int64_t next = kNever;
  for (const Input& input : inputs_) {
    if (const int64_t at = AddSpan(input.last_active, idle_timeout_); at > now) {
      next = std::min(next, at);
    }
  }
  return next;
}

}  // namespace tailrace
