#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "operators/operator.h"
#include "plan/logical.h"

namespace tailrace {

class ScanOperator : public Operator {
 public:
  // `workers` counts those of all hosts. With `in_order`, one worker reads the splits one after
  // another.
  ScanOperator(const plan::Node& node, int workers, bool in_order);

  void Run(Batch& batch, const Consumer& out) override;

  const SourcePtr& source() const { return source_; }
  const ScanRequest& request() const { return request_; }
  // The part of the splits that a host with this place reads.
  Share ShareOf(Share host) const { return request_.workers == 1 ? Share{host.index, 1} : host; }
  // What the next run reads a share of. If it is never told, it lists its source at each run.
  void SetSplits(std::vector<Split> splits, Share share, const SplitReader* reader = nullptr) {
    splits_ = std::move(splits);
    share_ = share;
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
  Share share_;
  std::atomic<int64_t> rows_ = 0;
};

}  // namespace tailrace
