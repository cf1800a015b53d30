#include "plan/join_shape.h"

#include <algorithm>
#include <map>

#include <arrow/array/array_base.h>
#include <arrow/type.h>

#include "base/clock.h"
#include "base/error.h"
#include "plan/resolver.h"
#include "types/compare.h"

namespace tailrace::plan {
namespace {

// A sum of event times and a constant, in microseconds.
struct Linear {
  std::map<ColumnId, int> weights;
  int64_t constant = 0;
};

// Adds `sign` times the expression. Returns false if it is no such sum.
bool AddTerms(const ExprPtr& expr, int sign, Linear& sum) {
  if (expr->kind == Expr::Kind::kColumn && IsTimestampLtz(*expr->type)) {
    sum.weights[expr->column] += sign;
    return true;
  }
  if (expr->kind == Expr::Kind::kLiteral) {
    const arrow::Type::type type = expr->type->id();
    const bool has_months =
        type == arrow::Type::INTERVAL_MONTH_DAY_NANO && expr->value->IsValid(0) &&
        expr->value->data()->GetValues<arrow::MonthDayNanoIntervalType::MonthDayNanos>(1)->months !=
            0;
    if ((type != arrow::Type::DURATION && type != arrow::Type::INTERVAL_MONTH_DAY_NANO) ||
        has_months || expr->value->IsNull(0)) {
      return false;
    }
    sum.constant += sign * SpanMicros(expr, "A join's time bound", false);
    return true;
  }
  if (expr->kind != Expr::Kind::kCall) return false;
  // Widening an interval's units changes no value.
  if (expr->name == "cast" && SameType(*expr->type, *expr->args[0]->type)) {
    return AddTerms(expr->args[0], sign, sum);
  }
  return (expr->name == "+" || expr->name == "-") && expr->args.size() == 2 &&
         AddTerms(expr->args[0], sign, sum) &&
         AddTerms(expr->args[1], expr->name == "+" ? sign : -sign, sum);
}

// Takes `lesser < greater`, or `<=`, as a bound on how far apart the sides' times can be.
void AddBound(const ExprPtr& lesser, const ExprPtr& greater, bool inclusive, JoinShape& shape) {
  Linear sum;  // greater - lesser
  if (!AddTerms(greater, 1, sum) || !AddTerms(lesser, -1, sum) || sum.weights.size() != 2) return;
  for (int side = 0; side < 2; ++side) {
    if (sum.weights[shape.time[side]->id] != 1 || sum.weights[shape.time[1 - side]->id] != -1) {
      continue;
    }
    // other < this + constant. Spark counts in milliseconds, and adds one for an inclusive bound.
    const int64_t keep = -FloorDivide(-sum.constant, kMicrosPerMilli) * kMicrosPerMilli +
                         (inclusive ? kMicrosPerMilli : 0);
    auto& reach = shape.reach[side];
    // Of several bounds, Spark keeps rows by the loosest.
    reach = {std::min(sum.constant, reach ? reach->micros : sum.constant),
             std::max(keep, reach ? reach->keep_micros : keep)};
  }
}

void AddBounds(const ExprPtr& condition, JoinShape& shape) {
  if (condition->kind != Expr::Kind::kCall) return;
  const std::string& name = condition->name;
  const std::vector<ExprPtr>& args = condition->args;
  if (name == "<" || name == "<=") AddBound(args[0], args[1], name == "<=", shape);
  if (name == ">" || name == ">=") AddBound(args[1], args[0], name == ">=", shape);
  if (name == "between") {
    AddBound(args[1], args[0], true, shape);
    AddBound(args[0], args[2], true, shape);
  }
}

// After an earlier join a side can have two event times. The conditions must then use only one.
std::optional<Column> TimeOf(Columns candidates, const Join& join) {
  if (candidates.size() > 1) {
    Columns used;
    for (const Column& candidate : candidates) {
      bool is_used = false;
      for (const ExprPtr& condition : join.conditions) {
        ForEachColumn(*condition, [&](ColumnId id) { is_used = is_used || id == candidate.id; });
      }
      if (is_used) used.push_back(candidate);
    }
    if (used.size() > 1) {
      FailAnalysis("MULTIPLE_EVENT_TIME_COLUMNS",
                   "One side of the join has two event times with a watermark, `{}` and `{}`. Drop "
                   "one of them before the join.",
                   used[0].name, used[1].name);
    }
    candidates = std::move(used);
  }
  return candidates.empty() ? std::nullopt : std::optional(candidates[0]);
}

bool AddKey(const Node& node, const Expr& condition, JoinShape& shape) {
  if (condition.kind != Expr::Kind::kCall || (condition.name != "=" && condition.name != "<=>") ||
      !IsDeterministic(condition) ||
      !SameType(*condition.args[0]->type, *condition.args[1]->type)) {
    return false;
  }
  for (int left = 0; left < 2; ++left) {
    if (ReadsOnly(*condition.args[left], node.inputs[0]->output) &&
        ReadsOnly(*condition.args[1 - left], node.inputs[1]->output)) {
      shape.keys[0].push_back(condition.args[left]);
      shape.keys[1].push_back(condition.args[1 - left]);
      shape.nulls_match.push_back(condition.name == "<=>");
      return true;
    }
  }
  return false;
}

}  // namespace

JoinShape ShapeOf(const Node& node) {
  const auto& join = std::get<Join>(node.operation);
  JoinShape shape;
  for (const ExprPtr& condition : join.conditions) {
    if (ReadsOnly(*condition, node.inputs[0]->output)) {
      shape.filters[0].push_back(condition);
    } else if (ReadsOnly(*condition, node.inputs[1]->output)) {
      shape.filters[1].push_back(condition);
    } else if (!AddKey(node, *condition, shape)) {
      shape.residual.push_back(condition);
    }
  }
  if (!node.inputs[0]->streaming || !node.inputs[1]->streaming) return shape;

  for (int side = 2; side-- > 0;) {
    shape.time[side] = TimeOf(join.times[side], join);
    for (int i = 0; shape.time[side] && i < shape.keys[side].size(); ++i) {
      const Expr& key = *shape.keys[side][i];
      if (key.kind == Expr::Kind::kColumn && key.column == shape.time[side]->id) shape.time_key = i;
    }
  }
  if (!shape.time_key && shape.time[0] && shape.time[1]) {
    for (const ExprPtr& condition : shape.residual) AddBounds(condition, shape);
  }
  return shape;
}

}  // namespace tailrace::plan
