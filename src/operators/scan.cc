#include "operators/scan.h"

#include <algorithm>

#include "operators/layout.h"

namespace tailrace {

ScanOperator::ScanOperator(const plan::Node& node, int workers, bool in_order) {
  const auto& scan = std::get<plan::Scan>(node.operation);
  source_ = scan.source;
  reader_ = source_.get();
  // A stream's splits can serve several scans, so they are not pruned for any one.
  request_ = {.columns = PositionsOf(node.output, scan.fields),
              .ids = plan::IdsOf(node.output),
              .filters = node.streaming ? std::vector<ExprPtr>() : scan.filters,
              .workers = in_order ? 1 : workers};
}

void ScanOperator::Run(Batch& batch, const Consumer& out) {
  const std::vector<Split> splits = splits_ ? *splits_ : source_->Splits(request_);
  const int64_t count = std::ssize(splits);
  const int64_t first = std::exchange(batch.splits_begun, batch.splits_begun + count);
  std::atomic<int64_t> next = share_.index < share_.count ? share_.index : count;
  const int64_t step = share_.count;
  const int64_t threads = std::min<int64_t>(
      {request_.workers, batch.resources.workers(), (count - next + step - 1) / step});
  rows_ = 0;
  const auto read_splits = [&](int worker) {
    for (int64_t index = next.fetch_add(step); index < count; index = next.fetch_add(step)) {
      batch.current_split[worker] = first + index;
      reader_->Read(splits[index], request_, batch.rejects, [&](Chunk chunk) {
        batch.FailIfCancelled();
        rows_ += chunk.rows;
        if (chunk.rows > 0) out(worker, std::move(chunk));
      });
    }
  };
  batch.resources.pool.ParallelFor(static_cast<int>(threads), [&](int worker) {
    try {
      read_splits(worker);
    } catch (...) {
      next = count;  // So that the other workers stop too.
      throw;
    }
  });
}

}  // namespace tailrace
