#include <algorithm>

#include "operators/event_time.h"
#include "operators/factories.h"
#include "operators/layout.h"
#include "operators/stateful.h"

namespace tailrace {
namespace {

// Counts rows in its state's tally, which lasts across batches only if the state does.
class LimitOperator : public StatefulOperator {
 public:
  LimitOperator(const plan::Node& node, const plan::Limit& limit)
      : first_(limit.offset),
        end_(AddSpan(limit.count.value_or(kNever), limit.offset)),
        stops_early_(!node.streaming),
        output_(PositionsOf(node.output, node.inputs[0]->output)) {
    identity_.name = "globalLimit";
  }

  int64_t RowsInState() const override { return 1; }
  bool ActsOnWatermark() const override { return false; }

 private:
  struct Enough {
    const LimitOperator* limit;
  };

  void Process(Batch& batch, Watermarks, const Consumer& out) override {
    std::atomic<int64_t>& seen = state_->tally();
    try {
      inputs[0]->Run(batch, [&](int worker, const Chunk& chunk) {
        const int64_t at = seen.fetch_add(chunk.rows);
        const int64_t from = std::max(at, first_);
        const int64_t to = std::min(at + chunk.rows, end_);
        if (from < to) out(worker, Slice(SelectColumns(chunk, output_), from - at, to - from));
        if (stops_early_ && to == end_) throw Enough{this};
      });
    } catch (const Enough& enough) {
      if (enough.limit != this) throw;
    }
    seen = std::min(seen.load(), end_);
  }

  int64_t first_;
  int64_t end_;
  bool stops_early_;  // A stream reads on, since its watermark and its state need every row.
  std::vector<int> output_;
};

}  // namespace

OperatorPtr MakeLimit(const plan::Node& node) {
  return std::make_unique<LimitOperator>(node, std::get<plan::Limit>(node.operation));
}

}  // namespace tailrace
