#include "plan/logical.h"

#include <algorithm>

#include <absl/strings/str_join.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include "base/error.h"
#include "base/overloaded.h"

namespace tailrace::plan {
namespace {

Columns ColumnsOf(const auto& items) {
  Columns columns;
  for (const auto& item : items) columns.push_back(item.column);
  return columns;
}

void Explain(const Node& node, int depth, std::string& out) {
  static constexpr std::array kNames = {
      "Scan",  "Extend", "Filter", "Watermark", "Window", "Aggregate", "Deduplicate", "Join",
      "Union", "Sort",   "Limit",  "Generate",  "Over",   "Apply",     "Observe"};
  static_assert(kNames.size() == std::variant_size_v<Node::Operation>);
  std::vector<std::string> details;
  if (const auto* scan = std::get_if<Scan>(&node.operation)) {
    details.push_back(scan->source->Description());
  }
  if (const auto* apply = std::get_if<Apply>(&node.operation))
    details.push_back(apply->function->name);
  Node::Operation operation = node.operation;
  ForEachExpr(operation, [&](ExprPtr& expr) { details.push_back(ToString(*expr)); });
  const auto name_of = [](std::string* text, const Column& column) { text->append(column.name); };
  absl::StrAppend(&out, std::string(2 * static_cast<size_t>(depth), ' '), kNames[operation.index()],
                  "(", absl::StrJoin(details, ", "), ") -> [",
                  absl::StrJoin(node.output, ", ", name_of), "]\n");
  for (const NodePtr& input : node.inputs) Explain(*input, depth + 1, out);
}

// Every window function and subquery is a step of its own, so a short text can make a long chain.
// Steps are visited, and run, by recursion.
void CheckChainLength(const std::vector<NodePtr>& inputs) {
  constexpr int kMaxSteps = 3000;
  int steps = 0;
  for (const auto* below = &inputs; !below->empty(); below = &below->front()->inputs) {
    if (++steps <= kMaxSteps) continue;
    FailAnalysis("PLAN_TOO_LARGE",
                 "The query is over the limit of {} steps in a row. Each window function and "
                 "subquery adds to them.",
                 kMaxSteps);
  }
}

}  // namespace

Column ColumnFor(const Expr& expr, std::string name) {
  return {NewColumnId(), std::move(name), expr.type, expr.nullable};
}

std::vector<ColumnId> IdsOf(const Columns& columns) {
  std::vector<ColumnId> ids;
  for (const Column& column : columns) ids.push_back(column.id);
  return ids;
}

std::vector<TypePtr> TypesOf(const Columns& columns) {
  std::vector<TypePtr> types;
  for (const Column& column : columns) types.push_back(column.type);
  return types;
}

Fields FieldsOf(const Columns& columns) {
  Fields fields;
  for (const Column& column : columns) {
    fields.push_back(arrow::field(
        column.name, column.type, column.nullable,
        column.metadata.empty()
            ? nullptr
            : arrow::key_value_metadata({std::string(kFieldMetadataKey)}, {column.metadata})));
  }
  return fields;
}

std::vector<ExprPtr> ExprsOf(const std::vector<SortKey>& keys) {
  std::vector<ExprPtr> exprs;
  for (const SortKey& key : keys) exprs.push_back(key.expr);
  return exprs;
}

NodePtr MakeNode(Node::Operation operation, std::vector<NodePtr> inputs,
                 std::vector<Columns> rejected_columns) {
  CheckChainLength(inputs);
  const bool streaming = std::ranges::any_of(inputs, &Node::streaming);
  return std::make_shared<Node>(std::move(operation), std::move(inputs), streaming,
                                std::move(rejected_columns));
}

NodePtr WithInputs(const Node& node, std::vector<NodePtr> inputs) {
  auto copy = std::make_shared<Node>(node);
  copy->inputs = std::move(inputs);
  return copy;
}

Columns NewColumns(const Node::Operation& operation) {
  return std::visit(
      Overloaded{
          [](const Scan& scan) { return scan.fields; },
          [](const Extend& extend) { return ColumnsOf(extend.columns); },
          [](const TimeWindow& window) { return Columns{window.window}; },
          [](const Aggregate& aggregate) {
            Columns columns = ColumnsOf(aggregate.keys);
            if (aggregate.window) columns.push_back(aggregate.window->window);
            columns.append_range(ColumnsOf(aggregate.calls));
            return columns;
          },
          [](const Deduplicate& dedup) { return dedup.mark ? Columns{*dedup.mark} : Columns{}; },
          [](const Union& united) { return united.columns; },
          [](const Generate& generate) { return generate.columns; },
          [](const Over& over) { return Columns{over.call.column}; },
          [](const Apply& apply) { return apply.columns; },
          [](const auto&) { return Columns{}; },
      },
      operation);
}

bool PassesColumns(const Node& node) {
  return !std::holds_alternative<Aggregate>(node.operation) &&
         !std::holds_alternative<Union>(node.operation) &&
         !std::holds_alternative<Apply>(node.operation);
}

Columns AvailableColumns(const Node& node) {
  Columns columns;
  const auto add = [&](this const auto& self, const Node& below) -> void {
    if (PassesColumns(below)) {
      for (const NodePtr& input : below.inputs) self(*input);
    }
    columns.append_range(NewColumns(below.operation));
  };
  add(node);
  return columns;
}

void ForEachExpr(Node::Operation& operation, const std::function<void(ExprPtr&)>& change) {
  const auto one = [&](ExprPtr& expr) {
    if (expr) change(expr);
  };
  const auto each = [&](std::vector<ExprPtr>& exprs) { std::ranges::for_each(exprs, one); };
  const auto held = [&](auto& holders) {
    for (auto& holder : holders) one(holder.expr);
  };
  const auto window = [&](TimeWindow& time_window) {
    one(time_window.time);
    one(time_window.session_end);
  };
  const auto calls = [&](std::vector<AggregateCall>& list) {
    for (AggregateCall& call : list) {
      each(call.args);
      one(call.filter);
    }
  };
  std::visit(Overloaded{
                 [&](Extend& extend) { held(extend.columns); },
                 [&](Filter& filter) { one(filter.condition); },
                 window,
                 [&](Aggregate& aggregate) {
                   held(aggregate.keys);
                   if (aggregate.window) window(*aggregate.window);
                   calls(aggregate.calls);
                 },
                 [&](Deduplicate& dedup) { each(dedup.keys); },
                 [&](Join& join) { each(join.conditions); },
                 [&](Sort& sort) { held(sort.keys); },
                 [&](Generate& generate) { one(generate.collection); },
                 [&](Over& over) {
                   each(over.call.args);
                   one(over.call.filter);
                   each(over.partition_by);
                   held(over.order_by);
                   for (Over::Bound& bound : over.frame) one(bound.value);
                 },
                 [&](Observe& observe) { calls(observe.calls); },
                 [](auto&) {},
             },
             operation);
}

bool ReadsAny(const Expr& expr, const Columns& columns) {
  bool any = false;
  ForEachColumn(expr,
                [&](ColumnId id) { any = any || std::ranges::contains(columns, id, &Column::id); });
  return any;
}

bool ReadsOnly(const Expr& expr, const Columns& columns) {
  bool all = true;
  ForEachColumn(expr,
                [&](ColumnId id) { all = all && std::ranges::contains(columns, id, &Column::id); });
  return all;
}

ExprPtr AllOf(const std::vector<ExprPtr>& conditions, const Settings& settings) {
  ExprPtr all;
  for (const ExprPtr& condition : conditions) {
    all = all ? MakeCall("and", {all, condition}, settings) : condition;
  }
  return all;
}

std::string Explain(const Node& root) {
  std::string out;
  Explain(root, 0, out);
  return out;
}

}  // namespace tailrace::plan
