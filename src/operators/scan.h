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
  void SetSplits(std::vector<Split> splits, const SplitReader* reader) {
    splits_ = std::move(splits);
    if (reader != nullptr) reader_ = reader;
  }
  // In the latest run.
  int64_t rows() const { return rows_; }

  // The position in the source's fields of the column that a watermark is set on, if one is.
  std::optional<int> event_time;

 private:
  SourcePtr source_;
  const SplitReader* reader_;
  ScanRequest request_;
  std::optional<std::vector<Split>> splits_;
  std::atomic<int64_t> rows_ = 0;
};

}  // namespace tailrace
