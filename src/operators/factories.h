// Each makes the operator for a node of an optimised plan. Its chunks have the node's `output`
// columns, and the caller gives it its inputs.
#pragma once

#include "operators/operator.h"
#include "plan/logical.h"
#include "plan/sink.h"

namespace tailrace {

OperatorPtr MakeExtend(const plan::Node& node);
OperatorPtr MakeFilter(const plan::Node& node);
OperatorPtr MakeUnion(const plan::Node& node);
OperatorPtr MakeGenerate(const plan::Node& node);
OperatorPtr MakeTimeWindow(const plan::Node& node);
OperatorPtr MakeObserve(const plan::Node& node);
OperatorPtr MakeLimit(const plan::Node& node);
// For an input that is not a stream, the mode is kComplete.
OperatorPtr MakeAggregate(const plan::Node& node, OutputMode mode);
OperatorPtr MakeDeduplicate(const plan::Node& node, OutputMode mode);
OperatorPtr MakeJoin(const plan::Node& node, const Settings& settings);

// Gives all its rows to worker 0, in order. Its chunks have the `output` columns. On a cluster,
// rows that agree in `spread_by` come together on one host.
OperatorPtr MakeSort(const plan::Sort& sort, const std::vector<ExprPtr>& spread_by,
                     const plan::Columns& input, const plan::Columns& output);
// Its input is sorted by partition and then by order.
OperatorPtr MakeOver(const plan::Node& node);
// If it works by group, its inputs are sorted by their keys.
OperatorPtr MakeApply(const plan::Node& node, const Settings& settings);
// Keeps each row until the watermark reaches its `time`.
OperatorPtr MakeHold(const plan::Node& node, const plan::Column& time);

}  // namespace tailrace
