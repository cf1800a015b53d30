#include "operators/stateful.h"

#include <algorithm>

#include <absl/strings/str_join.h>

namespace tailrace {

std::string DescribeExprs(const std::vector<ExprPtr>& exprs) {
  return absl::StrJoin(exprs, ", ", [](std::string* out, const ExprPtr& expr) {
    absl::StrAppend(out, ToString(*expr), ": ", SimpleName(*expr->type));
  });
}

void StatefulOperator::Persist(const std::optional<Location>& folder, int64_t cache_bytes,
                               Resources resources, Share share) {
  persistent_ = true;
  options_.folder = folder;
  options_.cache_bytes = cache_bytes == kNever ? kNever : cache_bytes / resources.workers();
  state_ = std::make_unique<KeyedState>(options_, resources.workers(), resources.budget, share);
}

void StatefulOperator::Run(Batch& batch, const Consumer& out) {
  if (!persistent()) {
    state_ = std::make_unique<KeyedState>(options_, batch.resources.workers(),
                                          batch.resources.budget, batch.share);
  }
  counters_.updated = counters_.removed = counters_.dropped = 0;
  const auto input_watermark = [&](bool applies, int64_t query_watermark) {
    const auto watermark = InputWatermark(query_watermark);
    return watermark && applies ? std::max<int64_t>(*watermark, 0) : kBeforeAll;
  };
  // What has been evicted is late, whatever has happened to the query's watermark.
  const int64_t late = std::max(state_->AdvanceEviction(kBeforeAll),
                                input_watermark(DropsLateRows(), batch.previous_watermark));
  const int64_t eviction =
      state_->AdvanceEviction(input_watermark(ActsOnWatermark(), batch.watermark));
  Process(batch, {late, eviction}, out);
  if (!persistent()) state_.reset();
}

}  // namespace tailrace
