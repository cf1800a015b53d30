#include "operators/watermark.h"

#include <algorithm>

#include "operators/event_time.h"
#include "operators/layout.h"

namespace tailrace {

void WatermarkOperator::Seen::Add(const Seen& other) {
  *this = {count + other.count, std::min(earliest, other.earliest), std::max(latest, other.latest),
           sum + other.sum, too_far_ahead + other.too_far_ahead};
}

WatermarkOperator::WatermarkOperator(const plan::Node& node, int64_t max_future_skew)
    : time_(std::get<plan::Watermark>(node.operation).time),
      position_(PositionOf(time_.id, node.inputs[0]->output)),
      output_(PositionsOf(node.output, node.inputs[0]->output)),
      max_future_skew_(max_future_skew) {}

void WatermarkOperator::Run(Batch& batch, const Consumer& out) {
  seen_ = {};
  const int64_t horizon = AddSpan(batch.inputs.timestamp_micros, max_future_skew_);
  inputs[0]->Run(batch, [&](int worker, const Chunk& chunk) {
    Seen here;
    for (const int64_t time : EventTimes(chunk.columns[position_])) {
      if (time > horizon) {
        here.too_far_ahead += time == kNever ? 0 : 1;
        continue;
      }
      ++here.count;
      here.earliest = std::min(here.earliest, time);
      here.latest = std::max(here.latest, time);
      here.sum += time;
    }
    {
      const std::scoped_lock lock(mutex_);
      seen_.Add(here);
    }
    out(worker, SelectColumns(chunk, output_));
  });
}

}  // namespace tailrace
