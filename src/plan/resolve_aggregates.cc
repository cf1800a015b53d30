// Aggregate functions, and functions with OVER.

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "base/error.h"
#include "plan/resolver.h"

namespace tailrace::plan {
namespace {

using Bound = ast::WindowSpec::Bound;

bool SameCall(const AggregateCall& a, const AggregateCall& b) {
  const auto same = [](const ExprPtr& x, const ExprPtr& y) {
    return x == y || (x && y && SameExpr(*x, *y));
  };
  return a.column.name == b.column.name && same(a.filter, b.filter) &&
         std::ranges::equal(a.args, b.args, same);
}

std::string OrderText(const ast::SortKey& key, const std::string& value) {
  return fmt::format("{} {} NULLS {}", value, key.descending ? "DESC" : "ASC",
                     key.nulls_first ? "FIRST" : "LAST");
}

// `args` starts with the keys of WITHIN GROUP.
std::string AggregateText(const ast::Call& call, std::vector<std::string> args,
                          const AggregateCall& bound) {
  if (call.name == "mode" && args.size() == 2 && !TrueRows(*ConstantValue(bound.args[1])).empty()) {
    return fmt::format("mode() WITHIN GROUP (ORDER BY {} DESC)", args[0]);
  }
  std::vector<std::string> keys;
  for (const ast::SortKey& key : call.within_group) {
    keys.push_back(call.name.ends_with("agg") ? OrderText(key, args[0])
                                              : args[0] + (key.descending ? " DESC" : ""));
    args.erase(args.begin());
  }
  if (call.distinct && !args.empty()) args[0].insert(0, "DISTINCT ");
  const std::string text = CallDisplayName(call.name, args);
  return keys.empty()
             ? text
             : fmt::format("{} WITHIN GROUP (ORDER BY {})", text, absl::StrJoin(keys, ", "));
}

}  // namespace

AggregateCall Resolver::BindAggregate(const ast::Call& call) {
  const auto* star = call.args.size() == 1 ? std::get_if<ast::Star>(&call.args[0]->node) : nullptr;
  const bool counts_rows =
      call.name == "count" && !call.distinct && star != nullptr && star->qualifier.empty();
  AggregateSignature signature{.name = call.name,
                               .settings = settings_,
                               .order_keys = static_cast<int>(call.within_group.size())};
  std::vector<Resolved> args;
  for (const ast::SortKey& key : call.within_group) {
    signature.descending = call.within_group[0].descending;
    if (key.descending != signature.descending || key.nulls_first == key.descending)
      Refuse("WITHIN GROUP with mixed directions, or with nulls out of their usual place");
    args.push_back(Resolve(*key.value));
  }
  if (!counts_rows) args.append_range(ResolveArgs(call.args));
  AggregateCall result{.name = call.name};
  if (call.filter)
    result.filter = ResolveCondition(*call.filter, "INVALID_AGGREGATE_FILTER.NOT_BOOLEAN");
  for (const Resolved& arg : args) {
    // count(1) is count(*), and need not evaluate anything.
    if (call.name == "count" && !call.distinct && arg.expr->value && !arg.expr->nullable) continue;
    signature.types.push_back(arg.expr->type);
    signature.constants.push_back(Fold(arg.expr)->value);
    result.args.push_back(arg.expr);
  }
  result.accumulator = MakeAccumulator(signature);
  const Accumulator& accumulator = *result.accumulator;
  for (size_t i = 0; i < accumulator.argument_types.size(); ++i)
    result.args[i] = MakeCast(result.args[i], accumulator.argument_types[i], settings_);
  result.column = {
      NewColumnId(),
      counts_rows ? "count(1)" : AggregateText(call, Each(args, &Resolved::text), result),
      accumulator.type, accumulator.nullable};
  return result;
}

Resolved Resolver::ResolveAggregate(const ast::Call& call) {
  if (inside_aggregate_) {
    FailAnalysis("NESTED_AGGREGATE_FUNCTION",
                 "`{}` cannot be used inside another aggregate function. Use a subquery.",
                 call.name);
  }
  if (calls == nullptr) {
    FailAnalysis("UNSUPPORTED_EXPR_FOR_OPERATOR",
                 "The aggregate function `{}` belongs in a select list, HAVING or agg().",
                 call.name);
  }
  const std::vector<Resolved> parameters = std::exchange(parameters_, {});
  inside_aggregate_ = true;
  AggregateCall result = BindAggregate(call);
  inside_aggregate_ = false;
  parameters_ = parameters;
  if (pivot_condition_)
    result.filter =
        result.filter ? AllOf({pivot_condition_, result.filter}, settings_) : pivot_condition_;
  const auto same = std::ranges::find_if(
      *calls, [&](const AggregateCall& other) { return SameCall(other, result); });
  if (same != calls->end()) return Unnamed(same->column.Ref(), same->column.name);
  distinct_calls.push_back(call.distinct);
  calls->push_back(result);
  return Unnamed(result.column.Ref(), result.column.name);
}

// As in Spark, a number is null where no row has the pivot's value, even a count.
Resolved Resolver::ResolveNode(const ast::PivotCell& cell) {
  pivot_condition_ = Resolve(*cell.condition).expr;
  Resolved value = Resolve(*cell.value);
  if (IsNumeric(*value.expr->type)) {
    const ExprPtr rows = ResolveAggregate({"count", {ast::MakeExpr(ast::Star{})}}).expr;
    value.expr =
        MakeCall("when", {MakeCast(rows, arrow::boolean(), settings_), value.expr}, settings_);
  }
  pivot_condition_ = nullptr;
  return value;
}

// Returns the function's text.
std::string Resolver::ResolveOverFunction(const ast::Call& call, Over& over) {
  const std::string& name = call.name;
  if (IsAggregateFunction(name)) {
    if (call.distinct)
      FailAnalysis("DISTINCT_WINDOW_FUNCTION_UNSUPPORTED", "`{}` with OVER takes no DISTINCT.",
                   name);
    over.call = BindAggregate(call);
    return over.call.column.name;
  }
  if (over.order_by.empty())
    FailAnalysis("WINDOW_FUNCTION_FRAME_NOT_ORDERED", "`{}` needs an ORDER BY.", name);
  std::vector<Resolved> args = ResolveArgs(call.args);
  const bool shifts = name == "lag" || name == "lead";
  const size_t most = shifts ? 3 : name == "nth_value" ? 2 : name == "ntile" ? 1 : 0;
  if (most > 1 && args.size() == most + 1) {
    over.skips_nulls =
        !TrueRows(*ResolveConstant(*call.args.back(), arrow::boolean(), "ignoreNulls", settings_))
             .empty();
    args.pop_back();
  }
  if (args.size() > most || args.size() < (shifts ? 1 : most)) {
    FailAnalysis("WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "`{}` cannot take {} arguments with OVER.",
                 name, args.size());
  }
  over.call.name = name;
  over.number = 1;
  if (args.size() > 1 || name == "ntile") {
    over.number = IntegerAt(*ResolveConstant(*call.args[most > 1 ? 1 : 0], arrow::int32(),
                                             "The number of rows", settings_),
                            0);
    if (!shifts && over.number < 1)
      FailAnalysis("DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", "`{}` needs a number above 0.", name);
  }
  TypePtr type = name == "percent_rank" || name == "cume_dist" ? arrow::float64() : arrow::int32();
  if (most > 1) {
    type = args[0].expr->type;
    over.call.args = {args[0].expr,
                      MakeCast(args.size() == 3 ? args[2].expr : MakeLiteral(NullArray(type, 1)),
                               type, settings_)};
  } else if (type->id() == arrow::Type::INT32 && !over.IsRanking() && name != "ntile") {
    FailAnalysis("UNSUPPORTED_EXPR_FOR_WINDOW", "`{}` cannot be used with OVER.", name);
  }
  over.call.column = {NewColumnId(), name, type, most > 1};
  return CallDisplayName(name.ends_with("rank") ? absl::AsciiStrToUpper(name) : name,
                         Each(args, &Resolved::text));
}

// Returns the frame's text.
std::string Resolver::ResolveFrame(const ast::WindowSpec& window, Over& over) {
  using enum Bound::Kind;
  const bool numbers_rows =
      !over.call.accumulator && over.call.name != "nth_value" && over.call.name != "cume_dist";
  const bool ordered = !over.order_by.empty();
  const auto frame = window.frame.value_or(ast::WindowSpec::Frame{
      numbers_rows || !ordered, Bound{kUnbounded}, Bound{ordered ? kCurrentRow : kUnbounded}});
  std::array<std::string, 2> texts;
  for (int side = 0; side < 2; ++side) {
    const Bound& given = side == 0 ? frame.start : frame.end;
    Over::Bound& bound = over.frame[side];
    bound.unbounded = given.kind == kUnbounded;
    texts[side] = !bound.unbounded ? "CURRENT ROW"
                  : side == 0      ? "UNBOUNDED PRECEDING"
                                   : "UNBOUNDED FOLLOWING";
    if (given.kind == kCurrentRow && frame.by_rows) bound.rows = 0;
    if (!given.distance) continue;
    const Resolved distance = Resolve(*given.distance);
    texts[side] = distance.text + (given.kind == kPreceding ? " PRECEDING" : " FOLLOWING");
    if (frame.by_rows) {
      bound.rows =
          IntegerAt(*ResolveConstant(*given.distance, arrow::int32(), "A frame's bound", settings_),
                    0) *
          (given.kind == kPreceding ? -1 : 1);
      continue;
    }
    if (over.order_by.size() != 1 || over.order_by[0].expr->type->id() == arrow::Type::STRING ||
        !ConstantValue(distance.expr)) {
      FailAnalysis(
          "DATATYPE_MISMATCH.RANGE_FRAME_INVALID_TYPE",
          "A RANGE frame with distances needs constants, and one number or time to order by.");
    }
    ExprPtr& key = over.order_by[0].expr;
    if (IsIntegral(*key->type)) key = MakeCast(key, arrow::int64(), settings_);
    const bool counts_days =
        key->type->id() == arrow::Type::DATE32 && IsIntegral(*distance.expr->type);
    const ExprPtr step =
        counts_days ? MakeCast(distance.expr, arrow::int32(), settings_) : distance.expr;
    bound.value = MakeCall((given.kind == kPreceding) == over.order_by[0].descending ? "+" : "-",
                           {key, step}, settings_);
  }
  // The key and its bounds are compared, so they get one type.
  for (int pass = 0; pass < 2; ++pass) {
    for (Over::Bound& bound : over.frame) {
      if (!bound.value) continue;
      const ExprPtr both = MakeCall("coalesce", {over.order_by[0].expr, bound.value}, settings_);
      over.order_by[0].expr = both->args[0];
      bound.value = both->args[1];
    }
  }
  if (over.call.name == "lag" || over.call.name == "lead")
    texts.fill(fmt::format("{} FOLLOWING", over.call.name == "lag" ? -over.number : over.number));
  return fmt::format("{} BETWEEN {} AND {}", frame.by_rows ? "ROWS" : "RANGE", texts[0], texts[1]);
}

Resolved Resolver::ResolveNode(const ast::Over& given) {
  const auto* call = std::get_if<ast::Call>(&given.function->node);
  if (const auto* own = std::get_if<ast::UserCall>(&given.function->node))
    return ResolveUserCall(*own, given.window);
  if (call == nullptr || overs == nullptr || inside_aggregate_) {
    FailAnalysis("UNSUPPORTED_EXPR_FOR_WINDOW", "OVER needs a function, in a select list.");
  }
  if (const auto registered = FindRegistered(*call))
    return ResolveUserCall(*registered, given.window);
  Over over;
  std::string clauses;
  for (const ast::ExprPtr& key : given.window->partition_by) {
    const Resolved resolved = Resolve(*key);
    RequireGroupable(*resolved.expr);
    clauses += (over.partition_by.empty() ? "PARTITION BY " : ", ") + resolved.text;
    over.partition_by.push_back(resolved.expr);
    if (resolved.column && resolved.delay_micros) over.closes_at = *resolved.column;
  }
  for (const ast::SortKey& key : given.window->order_by) {
    clauses +=
        (over.order_by.empty() ? " ORDER BY " : ", ") + OrderText(key, Resolve(*key.value).text);
    over.order_by.push_back(ResolveSortKey(key));
  }
  const std::string function = ResolveOverFunction(*call, over);
  if (scope_.plan->streaming &&
      !(over.IsRanking() && over.closes_at && !over.closes_at->is_session)) {
    FailAnalysis("NON_TIME_WINDOW_NOT_SUPPORTED_IN_STREAMING",
                 "`{}` with OVER is not supported here. On a stream, only row_number, rank and "
                 "dense_rank are, partitioned by a time window that has a watermark.",
                 call->name);
  }
  clauses += " " + ResolveFrame(*given.window, over);
  over.call.column.name =
      fmt::format("{} OVER ({})", function, absl::StripLeadingAsciiWhitespace(clauses));
  overs->push_back(over);
  return Unnamed(over.call.column.Ref(), over.call.column.name);
}

}  // namespace tailrace::plan
