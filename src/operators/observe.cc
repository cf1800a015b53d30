// DataFrame.observe: passes rows on, and aggregates them on the side.
#include <mutex>

#include "operators/aggregate_set.h"
#include "operators/exchange.h"
#include "operators/factories.h"
#include "operators/layout.h"

namespace tailrace {
namespace {

class ObserveOperator : public Operator {
 public:
  ObserveOperator(const plan::Node& node, const plan::Observe& observe)
      : name_(observe.name),
        aggregates_(observe.calls, node.inputs[0]->output),
        fields_(plan::FieldsOf(plan::NewColumns(plan::Extend{observe.metrics}))),
        output_(PositionsOf(node.output, node.inputs[0]->output)) {
    std::vector<ExprPtr> exprs;
    for (const plan::Computed& metric : observe.metrics) exprs.push_back(metric.expr);
    metrics_.emplace(exprs, plan::IdsOf(plan::NewColumns(plan::Aggregate{.calls = observe.calls})));
  }

  void Run(Batch& batch, const Consumer& out) override {
    std::mutex mutex;
    Arena arena;
    char* const value = aggregates_.NewValue(arena);
    inputs[0]->Run(batch, [&](int worker, const Chunk& chunk) {
      {
        const std::scoped_lock lock(mutex);
        aggregates_.Update(std::vector(chunk.rows, value), chunk, batch.inputs, arena);
      }
      out(worker, SelectColumns(chunk, output_));
    });
    Parcel own;
    own.AddKey("");
    aggregates_.layout().Pack(value, own.values.tail());
    own.values.EndRow();
    char* const total = aggregates_.NewValue(arena);
    Exchange exchange(batch, [&](int, const Parcel& parcel) {
      aggregates_.Merge(std::span(&total, 1), std::vector{parcel.values[0]}, arena);
    });
    exchange.SendToKeeper(0, std::move(own));
    exchange.Finish();
    if (!exchange.IsHere(exchange.OwnerOfKey(""))) return;
    const Chunk results{aggregates_.Finish(std::span(&total, 1)), 1};
    batch.observations.push_back({name_, fields_, metrics_->Evaluate(results, batch.inputs)});
  }

 private:
  std::string name_;
  AggregateSet aggregates_;
  std::optional<Evaluator> metrics_;
  Fields fields_;
  std::vector<int> output_;
};

}  // namespace

OperatorPtr MakeObserve(const plan::Node& node) {
  return std::make_unique<ObserveOperator>(node, std::get<plan::Observe>(node.operation));
}

}  // namespace tailrace
