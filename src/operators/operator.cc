#include "operators/operator.h"

#include <algorithm>

#include "base/error.h"
#include "operators/peers.h"

namespace tailrace {

Batch::Batch(Resources resources, Rejects& rejects, const std::atomic<bool>& cancelled,
             Peers* peers)
    : resources(resources),
      rejects(rejects),
      cancelled(cancelled),
      peers(peers),
      share(peers != nullptr ? peers->share() : Share()),
      current_split(resources.workers()) {
  inputs.random_draws = static_cast<uint64_t>(share.index) << 40;  // So that hosts differ too.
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
