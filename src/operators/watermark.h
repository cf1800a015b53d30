#pragma once

#include <cstdint>
#include <mutex>

#include "operators/operator.h"
#include "plan/logical.h"
#include "state/record_table.h"

namespace tailrace {

// Passes rows on unchanged, and notes their event times for the runtime to move the watermark by.
class WatermarkOperator : public Operator {
 public:
  // Of the latest batch, in microseconds.
  struct Seen {
    int64_t count = 0;
    int64_t earliest = kNever;
    int64_t latest = kBeforeAll;
    __int128 sum = 0;
    int64_t too_far_ahead = 0;  // Rows that are left out of the above.

    void Add(const Seen& other);
  };

  // Rows more than `max_future_skew` after the batch's timestamp do not move the watermark.
  WatermarkOperator(const plan::Node& node, int64_t max_future_skew);

  void Run(Batch& batch, const Consumer& out) override;
  std::optional<int64_t> OutputWatermark(int64_t query_watermark) const override {
    return query_watermark;
  }

  const plan::Column& time() const { return time_; }
  const Seen& seen() const { return seen_; }

 private:
  plan::Column time_;
  int position_;
  std::vector<int> output_;
  int64_t max_future_skew_;
  std::mutex mutex_;
  Seen seen_;
};

}  // namespace tailrace
