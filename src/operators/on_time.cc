#include "operators/on_time.h"

#include <algorithm>

#include "operators/event_time.h"

namespace tailrace {

std::vector<int32_t> OnTimeRows(Batch& batch, const RowOrigin& origin, const Chunk& chunk,
                                const std::vector<int64_t>& times, int64_t late,
                                std::atomic<int64_t>& dropped) {
  auto [behind, kept] = SplitAt(times, late);
  batch.rejects.ReportRows(RejectReason::kLate, origin, chunk, behind, late);
  dropped += std::ssize(behind);
  if (std::ranges::contains(times, kNever)) {
    batch.rejects.ReportRows(RejectReason::kNullTime, origin, chunk,
                             SplitAt(times, kNever - 1).after);
    std::erase_if(kept, [&](int32_t row) { return times[row] == kNever; });
  }
  return std::move(kept);
}

}  // namespace tailrace
