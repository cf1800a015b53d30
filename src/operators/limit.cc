#include <algorithm>

#include "operators/event_time.h"
#include "operators/exchange.h"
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

  int64_t RowsInState() const override { return state_->IsKeeper() ? 1 : 0; }
  bool ActsOnWatermark() const override { return false; }

 private:
  struct Enough {
    const LimitOperator* limit;
  };

  void Process(Batch& batch, Watermarks, const Consumer& out) override {
    std::atomic<int64_t>& seen = state_->tally();
    // Returns whether the limit has been reached.
    const auto take = [&](int worker, const Chunk& chunk) {
      const int64_t at = seen.fetch_add(chunk.rows);
      const int64_t from = std::max(at, first_);
      const int64_t to = std::min(at + chunk.rows, end_);
      if (from < to) out(worker, Slice(SelectColumns(chunk, output_), from - at, to - from));
      return to == end_;
    };
    batch.share.count == 1 ? RunHere(batch, take) : RunOnKeeper(batch, take);
    if (state_->IsKeeper()) seen = std::min(seen.load(), end_);
  }

  void RunHere(Batch& batch, const std::function<bool(int, const Chunk&)>& take) {
    try {
      inputs[0]->Run(batch, [&](int worker, const Chunk& chunk) {
        if (take(worker, chunk) && stops_early_) throw Enough{this};
      });
    } catch (const Enough& enough) {
      if (enough.limit != this) throw;
    }
  }

  void RunOnKeeper(Batch& batch, const Consumer& take) {
    Exchange exchange(batch, [&](int worker, const Parcel& parcel) { take(worker, parcel.rows); });
    inputs[0]->Run(batch, [&](int worker, Chunk chunk) {
      exchange.SendToKeeper(worker, {.rows = std::move(chunk)});
    });
    exchange.Finish();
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
