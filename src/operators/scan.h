#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "operators/operator.h"
#include "plan/logical.h"

namespace tailrace {

class ScanOperator : public Operator {
 public:
  // With `in_order`, one worker reads the splits one after another.
  ScanOperator(const plan::Node& node, int workers, bool in_order);

  void Run(Batch& batch, const Consumer& out) override;

  const SourcePtr& source() const { return source_; }
  const ScanRequest& request() const { return request_; }
  // For a stream: what the next run reads. A static source is listed at each run.
  void SetSplits(std::vector<Split> splits) { splits_ = std::move(splits); }
  // In the latest run.
  int64_t rows() const { return rows_; }

 private:
  SourcePtr source_;
  ScanRequest request_;
  std::optional<std::vector<Split>> splits_;
  std::atomic<int64_t> rows_ = 0;
};

}  // namespace tailrace
