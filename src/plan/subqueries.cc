#include "plan/subqueries.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/type.h>

#include "base/overloaded.h"
#include "functions/rows.h"

namespace tailrace::plan {
namespace {

using Exprs = std::vector<ExprPtr>;

ExprPtr Substitute(const ExprPtr& expr, const std::vector<Computed>& definitions) {
  return Rewrite(expr, [&](const ExprPtr& part) -> ExprPtr {
    for (const auto& [column, value] : definitions) {
      if (part->kind == Expr::Kind::kColumn && part->column == column.id) return value;
    }
    return nullptr;
  });
}

Column NullableColumn(const TypePtr& type, std::string name) {
  return {NewColumnId(), std::move(name), type};
}

AggregateCall CallOf(const std::string& name, const Exprs& args, const Settings& settings) {
  AggregateSignature signature{.name = name, .settings = settings};
  for (const ExprPtr& arg : args) signature.types.push_back(arg->type);
  const AccumulatorPtr accumulator = MakeAccumulator(signature);
  return {NullableColumn(accumulator->type, name), name, accumulator, args};
}

ArrayPtr ResultOfNoRows(const Accumulator& accumulator) {
  std::vector<int64_t> zeros((accumulator.fixed_bytes + sizeof(Blob)) / sizeof(int64_t));
  char* const value = reinterpret_cast<char*>(zeros.data());
  return accumulator.Finish({{&value, 1}, 0, accumulator.fixed_bytes});
}

// A subquery that no longer reads the outer query.
struct Lifted {
  NodePtr plan;
  // Which of its rows belong to an outer row.
  Exprs conditions;
  // Columns that can be computed only after the join.
  std::vector<Computed> deferred;
  // Set if it is an aggregate with no keys: each outer row then has one row, whether or not the
  // join finds one, provided that these hold.
  std::optional<Exprs> having;
};

class Lifter {
 public:
  Lifter(NodePtr outer, const Settings& settings)
      : outer_plan_(std::move(outer)),
        outer_(AvailableColumns(*outer_plan_)),
        settings_(settings) {}

  Lifted Lift(const NodePtr& node) const {
    if (node->streaming)
      FailAnalysis("_LEGACY_ERROR_TEMP_3102", "A subquery cannot read a stream.");
    if (!IsCorrelated(*node)) return {node};
    if (node->inputs.empty()) Unsupported();
    Lifted lifted = Lift(node->inputs[0]);
    Node::Operation operation = node->operation;
    ForEachExpr(operation, [&](ExprPtr& expr) { expr = Substitute(expr, lifted.deferred); });
    std::vector inputs = node->inputs;
    const auto keeps_node =
        Overloaded{[&](Filter& filter) { return LiftFilter(filter, lifted); },
                   [&](Extend& extend) { return LiftExtend(extend, lifted); },
                   [&](Aggregate& aggregate) { return LiftAggregate(aggregate, lifted); },
                   [&](Join& join) { return LiftJoin(join, inputs[1], lifted); },
                   [&](Limit& limit) { return LiftLimit(limit, *node, lifted); },
                   [&](Sort&) { return false; },
                   [&](Generate&) { return !lifted.having || Unsupported(); },
                   [&](Deduplicate& dedup) {
                     for (const ExprPtr& condition : lifted.conditions)
                       dedup.keys.push_back(RequireInnerKey(condition));
                     return !lifted.having;
                   },
                   [&](auto&) { return Unsupported(); }};
    if (!std::visit(keeps_node, operation)) return lifted;
    ForEachExpr(operation, [&](const ExprPtr& expr) { return ReadsOuter(expr) && Unsupported(); });
    inputs[0] = lifted.plan;
    lifted.plan = MakeNode(std::move(operation), std::move(inputs));
    return lifted;
  }

 private:
  [[noreturn]] static bool Unsupported() {
    Refuse("a subquery that refers to the outer query in this place");
  }

  bool ReadsOuter(const ExprPtr& expr) const { return ReadsAny(*expr, outer_); }

  bool IsCorrelated(const Node& node) const {
    bool reads = false;
    Node::Operation operation = node.operation;
    ForEachExpr(operation, [&](const ExprPtr& expr) { reads |= ReadsOuter(expr); });
    return reads || std::ranges::any_of(node.inputs,
                                        [&](const NodePtr& input) { return IsCorrelated(*input); });
  }

  // The inner side of an equality with the outer query, or null for any other condition.
  ExprPtr InnerKey(const ExprPtr& condition) const {
    if (ReadsOnly(*condition, outer_)) return MakeLiteral(BoolConstant(true));
    for (int side = 0; side < 2 && (condition->name == "=" || condition->name == "<=>"); ++side) {
      if (!ReadsOuter(condition->args[side]) && ReadsOnly(*condition->args[1 - side], outer_))
        return condition->args[side];
    }
    return nullptr;
  }

  ExprPtr RequireInnerKey(const ExprPtr& condition) const {
    ExprPtr key = InnerKey(condition);
    if (!key) Unsupported();
    return key;
  }

  Exprs LiftConditions(Exprs conditions, Lifted& lifted) const {
    std::erase_if(conditions, [&](const ExprPtr& condition) {
      if (lifted.having || ReadsOuter(condition))
        (lifted.having ? *lifted.having : lifted.conditions).push_back(condition);
      return lifted.having || ReadsOuter(condition);
    });
    return conditions;
  }

  bool LiftFilter(Filter& filter, Lifted& lifted) const {
    filter.condition = AllOf(LiftConditions(Conjuncts(filter.condition), lifted), settings_);
    return filter.condition != nullptr;
  }

  bool LiftExtend(Extend& extend, Lifted& lifted) const {
    std::erase_if(extend.columns, [&](const Computed& computed) {
      if (lifted.having || ReadsOuter(computed.expr)) lifted.deferred.push_back(computed);
      return lifted.having || ReadsOuter(computed.expr);
    });
    return true;
  }

  bool LiftJoin(Join& join, NodePtr& right, Lifted& lifted) const {
    if (lifted.having || join.type == JoinType::kRight || join.type == JoinType::kFull)
      Unsupported();
    if (join.type != JoinType::kInner) return !IsCorrelated(*right) || Unsupported();
    const Lifted other = Lift(right);
    if (other.having) Unsupported();
    right = other.plan;
    lifted.conditions.append_range(other.conditions);
    lifted.deferred.append_range(other.deferred);
    for (ExprPtr& condition : join.conditions) condition = Substitute(condition, other.deferred);
    join.conditions = LiftConditions(join.conditions, lifted);
    return true;
  }

  // The limit holds for each outer row, so it becomes one on a row number.
  bool LiftLimit(const Limit& limit, const Node& node, Lifted& lifted) const {
    if (lifted.having) return (limit.count != 0 && limit.offset == 0) ? false : Unsupported();
    Over over{.call = AggregateCall{NullableColumn(arrow::int32(), "row_number"), "row_number"}};
    for (const ExprPtr& condition : lifted.conditions)
      over.partition_by.push_back(RequireInnerKey(condition));
    const Node* below = node.inputs[0].get();
    while (std::holds_alternative<Extend>(below->operation)) below = below->inputs[0].get();
    if (const auto* sort = std::get_if<Sort>(&below->operation)) over.order_by = sort->keys;
    for (const SortKey& key : over.order_by) {
      if (ReadsOuter(Substitute(key.expr, lifted.deferred))) Unsupported();
    }
    const auto number = [](int64_t value) {
      return MakeLiteral(IntegerConstant(value, arrow::int64()));
    };
    const ExprPtr place = MakeCall("-", {over.call.column.Ref(), number(limit.offset)}, settings_);
    lifted.plan = MakeNode(
        Filter{MakeCall("between", {place, number(1), number(limit.count.value_or(INT64_MAX))},
                        settings_)},
        {MakeNode(over, {lifted.plan})});
    return false;
  }

  bool LiftAggregate(Aggregate& aggregate, Lifted& lifted) const {
    if (lifted.having) Unsupported();
    const bool has_keys = !aggregate.keys.empty();
    lifted.deferred.clear();
    if (IsCorrelated({aggregate}) || !std::ranges::all_of(lifted.conditions, [&](const ExprPtr& c) {
          return InnerKey(c) != nullptr;
        })) {
      JoinOuterValues(aggregate, lifted);
    }
    for (ExprPtr& condition : lifted.conditions) {
      const ExprPtr key = InnerKey(condition);
      const Column column = NullableColumn(key->type, "key");
      aggregate.keys.push_back({column, key});
      condition = Rewrite(
          condition, [&](const ExprPtr& part) { return part == key ? column.Ref() : nullptr; });
    }
    if (has_keys) return true;
    lifted.having.emplace();
    for (AggregateCall& call : aggregate.calls) {
      const Column original =
          std::exchange(call.column, NullableColumn(call.column.type, call.column.name));
      lifted.deferred.push_back(
          {original,
           MakeCall("coalesce", {call.column.Ref(), MakeLiteral(ResultOfNoRows(*call.accumulator))},
                    settings_)});
    }
    return true;
  }

  // Joins the input with each distinct set of the outer values that it needs, which leaves only
  // equalities to lift. It reads the outer query twice.
  void JoinOuterValues(Aggregate& aggregate, Lifted& lifted) const {
    if (outer_plan_->streaming)
      Refuse("a subquery that is tied to a stream by more than equalities");
    Aggregate distinct;
    std::vector<Computed> copies;
    const auto redirect = [&](ExprPtr& expr) {
      for (const Column& column : outer_) {
        if (!ReadsAny(*expr, {column}) || std::ranges::any_of(copies, [&](const Computed& copy) {
              return copy.column.id == column.id;
            }))
          continue;
        distinct.keys.push_back({NullableColumn(column.type, column.name), column.Ref()});
        copies.push_back({column, distinct.keys.back().column.Ref()});
      }
      expr = Substitute(expr, copies);
    };
    std::ranges::for_each(lifted.conditions, redirect);
    Node::Operation operation = aggregate;
    ForEachExpr(operation, redirect);
    aggregate = std::get<Aggregate>(operation);
    lifted.plan = MakeNode(Join{JoinType::kInner, std::exchange(lifted.conditions, {})},
                           {lifted.plan, MakeNode(distinct, {outer_plan_})});
    for (const auto& [column, copy] : copies)
      lifted.conditions.push_back(MakeCall("<=>", {copy, column.Ref()}, settings_));
  }

  NodePtr outer_plan_;
  Columns outer_;
  const Settings& settings_;
};

// Puts `left` in the place of the one row under a SELECT without FROM or a generator. Null if the
// plan is anything else.
NodePtr Graft(const Node& node, const NodePtr& left) {
  if (const auto* scan = std::get_if<Scan>(&node.operation))
    return scan->is_one_row ? left : nullptr;
  const bool by_row = std::holds_alternative<Extend>(node.operation) ||
                      std::holds_alternative<Filter>(node.operation) ||
                      std::holds_alternative<Generate>(node.operation);
  const NodePtr input = by_row ? Graft(*node.inputs[0], left) : nullptr;
  return input ? MakeNode(node.operation, {input}) : nullptr;
}

// Joins one row of aggregates over `inner` to each row of the scope, and returns their values.
Exprs JoinAggregates(Scope& scope, const NodePtr& inner, std::vector<AggregateCall> calls,
                     const Settings& settings) {
  const Aggregate aggregate{.calls = std::move(calls)};
  Scope right(MakeNode(aggregate, {inner}), NewColumns(aggregate));
  scope.plan = PlanLateralJoin(scope.plan, right, JoinType::kLeft, {}, settings);
  Exprs values;
  for (const Column& column : right.columns) values.push_back(column.Ref());
  return values;
}

bool HasAtMostOneRow(const Node& node) {
  return std::visit(Overloaded{[](const Aggregate& aggregate) { return aggregate.keys.empty(); },
                               [](const Scan& scan) { return scan.is_one_row; },
                               [&](const Extend&) { return HasAtMostOneRow(*node.inputs[0]); },
                               [&](const Filter&) { return HasAtMostOneRow(*node.inputs[0]); },
                               [](const auto&) { return false; }},
                    node.operation);
}

ExprPtr JoinScalar(Scope& scope, Scope inner, const Settings& settings) {
  if (HasAtMostOneRow(*inner.plan)) {
    scope.plan = PlanLateralJoin(scope.plan, inner, JoinType::kLeft, {}, settings);
    return inner.columns[0].Ref();
  }
  const Exprs found = JoinAggregates(
      scope, inner.plan,
      {CallOf("first", {inner.columns[0].Ref()}, settings), CallOf("count", {}, settings)},
      settings);
  const auto fail = [](const Call&) -> ArrayPtr {
    Fail(ErrorKind::kExecution, "SCALAR_SUBQUERY_TOO_MANY_ROWS",
         "A subquery that is used as a value gave more than one row.");
  };
  return MakeCall(
      "when",
      {MakeCall(">", {found[1], MakeLiteral(IntConstant(1))}, settings),
       MakeKernelCall("too_many_rows", {found[1]}, {found[0]->type, true, fail}), found[0]},
      settings);
}

ExprPtr JoinExists(Scope& scope, Scope inner, const Exprs& conditions, const Settings& settings) {
  for (const ExprPtr& condition : conditions) inner.Apply(Filter{condition});
  if (HasAtMostOneRow(*inner.plan)) {
    inner.columns = {inner.Compute(MakeLiteral(BoolConstant(true)), "found")};
    return MakeCall("isnotnull", {JoinScalar(scope, inner, settings)}, settings);
  }
  return MakeCall(">",
                  {JoinAggregates(scope, inner.plan, {CallOf("count", {}, settings)}, settings)[0],
                   MakeLiteral(IntConstant(0))},
                  settings);
}

// As with a list, the answer is null if nothing is equal but some comparison is null.
ExprPtr JoinIn(Scope& scope, const Scope& inner, const Exprs& values, const Settings& settings) {
  const auto call = [&](std::string_view name, Exprs args) {
    return MakeCall(name, std::move(args), settings);
  };
  const ExprPtr yes = MakeLiteral(BoolConstant(true));
  Exprs equalities;
  for (size_t i = 0; i < values.size(); ++i)
    equalities.push_back(call("=", {inner.columns[i].Ref(), values[i]}));
  if (HasAtMostOneRow(*inner.plan)) {
    Scope compared = inner;
    compared.columns = {compared.Compute(call("array", {AllOf(equalities, settings)}), "equal")};
    const ExprPtr answer = JoinScalar(scope, compared, settings);
    return call("when", {call("isnull", {answer}), call("not", {yes}),
                         call("get", {answer, MakeLiteral(IntConstant(0))})});
  }
  ExprPtr found = JoinExists(scope, inner, equalities, settings);
  if (std::ranges::none_of(equalities, &Expr::nullable)) return found;
  ExprPtr unknown;
  if (values.size() == 1) {
    const Exprs counts = JoinAggregates(
        scope, inner.plan,
        {CallOf("count", {}, settings), CallOf("count", {inner.columns[0].Ref()}, settings)},
        settings);
    unknown = call(
        ">",
        {counts[0], call("if", {call("isnull", values), MakeLiteral(IntConstant(0)), counts[1]})});
  } else {
    unknown = JoinExists(scope, inner, {call("isnull", {AllOf(equalities, settings)})}, settings);
  }
  return call("when", {found, yes, call("not", {unknown}), call("not", {yes})});
}

}  // namespace

Subquery::Subquery(ast::Subquery::Kind kind, Scope inner, std::vector<ExprPtr> values)
    : kind(kind), inner(std::move(inner)), values(std::move(values)) {
  using enum ast::Subquery::Kind;
  const size_t width = this->inner.columns.size();
  if (kind == kScalar && width != 1) {
    FailAnalysis("INVALID_SUBQUERY_EXPRESSION.SCALAR_SUBQUERY_RETURN_MORE_THAN_ONE_OUTPUT_COLUMN",
                 "A subquery that is used as a value must give one column, not {}.", width);
  }
  if (kind == kIn && width != this->values.size()) {
    FailAnalysis("DATATYPE_MISMATCH.IN_SUBQUERY_LENGTH_MISMATCH",
                 "IN has {} values on its left, and {} columns on its right.", this->values.size(),
                 width);
  }
  result =
      NullableColumn(kind == kScalar ? this->inner.columns[0].type : arrow::boolean(), "subquery");
}

void Subquery::Attach(Scope& scope, const Settings& settings) const {
  using enum ast::Subquery::Kind;
  const ExprPtr value = kind == kScalar   ? JoinScalar(scope, inner, settings)
                        : kind == kExists ? JoinExists(scope, inner, {}, settings)
                                          : JoinIn(scope, inner, values, settings);
  scope.Apply(Extend{{Computed{result, value}}});
}

NodePtr PlanLateralJoin(const NodePtr& left, Scope& right, JoinType type,
                        const std::vector<ExprPtr>& conditions, const Settings& settings) {
  if (type != JoinType::kInner && type != JoinType::kLeft)
    FailAnalysis("INVALID_LATERAL_JOIN_TYPE", "A lateral join is an inner or a left join.");
  if (NodePtr grafted = type == JoinType::kInner ? Graft(*right.plan, left) : nullptr) {
    return conditions.empty() ? grafted : MakeNode(Filter{AllOf(conditions, settings)}, {grafted});
  }
  Lifted lifted = Lifter(left, settings).Lift(right.plan);
  for (const ExprPtr& condition : conditions)
    (lifted.having ? *lifted.having : lifted.conditions)
        .push_back(Substitute(condition, lifted.deferred));
  // Whether an outer row has a row on the right.
  const Column found = NullableColumn(arrow::boolean(), "found");
  const ExprPtr present = lifted.having ? AllOf(*lifted.having, settings) : found.Ref();
  const NodePtr marked =
      MakeNode(Extend{{Computed{found, MakeLiteral(BoolConstant(true))}}}, {lifted.plan});
  NodePtr plan =
      MakeNode(Join{lifted.having ? JoinType::kLeft : type, lifted.conditions}, {left, marked});
  if (present && type == JoinType::kInner) plan = MakeNode(Filter{present}, {plan});
  Extend outputs;
  for (Column& column : right.columns) {
    const ExprPtr value = Substitute(column.Ref(), lifted.deferred);
    column.id = NewColumnId();
    column.nullable = true;
    outputs.columns.push_back(
        {column, present ? MakeCall("when", {present, value}, settings) : value});
  }
  return MakeNode(std::move(outputs), {plan});
}

}  // namespace tailrace::plan
