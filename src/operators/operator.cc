#include "operators/operator.h"

#include <algorithm>

#include "base/error.h"

namespace tailrace {

Batch::Batch(Resources resources, Rejects& rejects, const std::atomic<bool>& cancelled)
    : resources(resources),
      rejects(rejects),
      cancelled(cancelled),
      current_split(resources.workers()) {
  inputs.malformed = &rejects;
  inputs.cancelled = &cancelled;
}

void Batch::FailIfCancelled() const {
  if (cancelled) FailCancelled();
}

void Batch::ForEachWorker(const std::function<void(int)>& task) const {
  resources.pool.ParallelFor(resources.workers(), task);
}

std::optional<int64_t> Operator::InputWatermark(int64_t query_watermark) const {
  std::optional<int64_t> least;
  for (const OperatorPtr& input : inputs) {
    if (const auto watermark = input->OutputWatermark(query_watermark)) {
      least = std::min(*watermark, least.value_or(*watermark));
    }
  }
  return least;
}

Chunk KeepRows(const Chunk& chunk, std::span<const int32_t> rows) {
  return std::ssize(rows) == chunk.rows ? chunk : Take(chunk, rows);
}

}  // namespace tailrace
