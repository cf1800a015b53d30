#include "plan/resolver.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "base/error.h"
#include "types/compare.h"

namespace tailrace::plan {
namespace {

Resolved Unnamed(ExprPtr expr, const std::string& text) { return {std::move(expr), text, text}; }

template <typename T>
std::vector<T> Each(const std::vector<Resolved>& list, T Resolved::* member) {
  std::vector<T> values;
  for (const Resolved& item : list) values.push_back(item.*member);
  return values;
}

bool SameCall(const AggregateCall& a, const AggregateCall& b) {
  const auto same = [](const ExprPtr& x, const ExprPtr& y) {
    return x == y || (x && y && SameExpr(*x, *y));
  };
  return a.column.name == b.column.name && same(a.filter, b.filter) &&
         std::ranges::equal(a.args, b.args, same);
}

}  // namespace

Resolved Resolved::Of(const NamedColumn& column) {
  return {column.Ref(), column.name, column.name, column, column.delay_micros, column.is_session};
}

NamedColumn Resolved::AsColumn() const {
  return column.value_or(NamedColumn{
      Column{NewColumnId(), name, expr->type, expr->nullable, delay_micros, is_session}});
}

Resolved Resolver::Resolve(const ast::Expr& expr) {
  return std::visit([&](const auto& node) { return ResolveNode(node); }, expr.node);
}

std::vector<Resolved> Resolver::ResolveItem(const ast::Expr& expr) {
  if (const auto* star = std::get_if<ast::Star>(&expr.node)) return ExpandStar(*star);
  const auto* alias = std::get_if<ast::Alias>(&expr.node);
  const auto* call = std::get_if<ast::Call>(alias != nullptr ? &alias->value->node : &expr.node);
  if (call == nullptr || !IsGenerator(call->name)) return {Resolve(expr)};
  std::vector<Resolved> items;
  for (const NamedColumn& column :
       ResolveGenerator(*call, false, alias != nullptr ? alias->names : ast::Name())) {
    items.push_back(Resolved::Of(column));
  }
  return items;
}

ExprPtr Resolver::ResolveCondition(const ast::Expr& expr, std::string_view mismatch_condition) {
  const Resolved condition = Resolve(expr);
  const arrow::DataType& type = *condition.expr->type;
  if (type.id() != arrow::Type::BOOL && type.id() != arrow::Type::NA) {
    FailAnalysis(mismatch_condition, "The condition \"{}\" has the type \"{}\", not \"BOOLEAN\".",
                 condition.text, SqlName(type));
  }
  return MakeCast(condition.expr, arrow::boolean(), settings_);
}

SortKey Resolver::ResolveSortKey(const ast::SortKey& key) {
  const Resolved value = Resolve(*key.value);
  if (!IsOrderable(*value.expr->type)) {
    FailAnalysis("DATATYPE_MISMATCH.INVALID_ORDERING_TYPE",
                 "Cannot sort by \"{}\": the type \"{}\" has no order.", value.text,
                 SqlName(*value.expr->type));
  }
  return {value.expr, key.descending, key.nulls_first};
}

Resolved Resolver::ResolveNode(const ast::Literal& literal) {
  return Unnamed(MakeLiteral(literal.value), LiteralDisplayName(*literal.value, settings_));
}

Resolved Resolver::ResolveNode(const ast::Column& column) {
  const auto alias = std::ranges::find_if(
      aliases, [&](const Resolved& item) { return settings_.SameName(item.name, column.name[0]); });
  const bool has_alias = alias != aliases.end() && !column.plan_id;
  if (!has_alias || !prefer_aliases || inside_aggregate_ || column.name.size() > 1) {
    if (const auto match = scope_.Find(column, settings_, with_dropped)) {
      return ExtractFields(Resolved::Of(match->column), match->fields);
    }
  }
  if (has_alias) return ExtractFields(*alias, {column.name.begin() + 1, column.name.end()});
  if (const std::string name = absl::AsciiStrToLower(column.name[0]);
      column.name.size() == 1 && (name == "current_date" || name == "current_timestamp")) {
    return ResolveNode(ast::Call{name});
  }
  scope_.FailUnresolved(column.name);
}

Resolved Resolver::ExtractFields(Resolved value, const ast::Name& fields) const {
  for (const std::string& field : fields) {
    value = {MakeExtract(value.expr, MakeLiteral(StringConstant(field)), settings_), field,
             value.text + "." + field};
  }
  return value;
}

Resolved Resolver::ResolveNode(const ast::Star&) {
  FailAnalysis("INVALID_USAGE_OF_STAR_OR_REGEX", "`*` cannot be used here.");
}

std::vector<Resolved> Resolver::ExpandStar(const ast::Star& star) {
  std::vector<Resolved> items;
  if (const auto columns = scope_.Expand(star, settings_)) {
    for (const NamedColumn& column : *columns) items.push_back(Resolved::Of(column));
  } else if (const auto match = scope_.Find({star.qualifier, star.plan_id}, settings_)) {
    const Resolved parent = ExtractFields(Resolved::Of(match->column), match->fields);
    if (parent.expr->type->id() != arrow::Type::STRUCT) {
      FailAnalysis("CANNOT_RESOLVE_STAR_EXPAND", "Only a struct can be expanded, and {} is \"{}\".",
                   Quoted(star.qualifier), SqlName(*parent.expr->type));
    }
    for (const FieldPtr& field : parent.expr->type->fields()) {
      items.push_back(ExtractFields(parent, {field->name()}));
    }
  } else {
    FailAnalysis("CANNOT_RESOLVE_STAR_EXPAND",
                 "Cannot resolve {}.*: no table or struct is so named.", Quoted(star.qualifier));
  }
  for (const ast::Name& name : star.except) {
    if (name.size() > 1) Refuse("qualified names in * EXCEPT");
    const auto named = [&](const Resolved& item) { return settings_.SameName(item.name, name[0]); };
    if (std::erase_if(items, named) == 0) scope_.FailUnresolved(name);
  }
  return items;
}

std::vector<Resolved> Resolver::ResolveArgs(const ast::Call& call) {
  std::vector<Resolved> args;
  for (const ast::ExprPtr& arg : call.args) {
    if (const auto* star = std::get_if<ast::Star>(&arg->node)) {
      args.append_range(ExpandStar(*star));
    } else {
      args.push_back(Resolve(*arg));
    }
  }
  return args;
}

Resolved Resolver::ResolveNode(const ast::Call& call) {
  if (IsAggregateFunction(call.name)) return ResolveAggregate(call);
  if (call.distinct || call.filter) {
    FailAnalysis("INVALID_SQL_SYNTAX.FUNCTION_WITH_UNSUPPORTED_SYNTAX",
                 "`{}` is not an aggregate function, so it takes no DISTINCT or FILTER.",
                 call.name);
  }
  if (call.name == "window" || call.name == "session_window") return ResolveTimeWindow(call);
  if (call.name == "input_file_name" && call.args.empty()) {
    const bool has_files = scope_.FindUnlisted("_metadata", settings_).has_value();
    return Unnamed(has_files ? ResolveNode(ast::Column{{"_metadata", "file_path"}}).expr
                             : MakeLiteral(StringConstant("")),
                   "input_file_name()");
  }
  if (call.name == "struct") return ResolveStruct(call);
  if (IsGenerator(call.name)) {
    FailAnalysis("UNSUPPORTED_GENERATOR.NESTED_IN_EXPRESSIONS",
                 "`{}` must be a whole item of a select list.", call.name);
  }
  const std::vector<Resolved> args = ResolveArgs(call);
  Resolved result = Unnamed(MakeCall(call.name, Each(args, &Resolved::expr), settings_),
                            CallDisplayName(call.name, Each(args, &Resolved::text)));
  if (call.name == "window_time") result.delay_micros = args[0].delay_micros;
  return result;
}

Resolved Resolver::ResolveStruct(const ast::Call& call) {
  const std::vector<Resolved> fields = ResolveArgs(call);
  std::vector<ExprPtr> args;
  for (const Resolved& field : fields) {
    const bool named = field.column || field.name != field.text;
    const std::string name = named ? field.name : fmt::format("col{}", args.size() / 2 + 1);
    args.push_back(MakeLiteral(StringConstant(name)));
    args.push_back(field.expr);
  }
  return Unnamed(MakeCall("named_struct", std::move(args), settings_),
                 fmt::format("struct({})", absl::StrJoin(Each(fields, &Resolved::text), ", ")));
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
  inside_aggregate_ = true;
  const auto* star = call.args.size() == 1 ? std::get_if<ast::Star>(&call.args[0]->node) : nullptr;
  const bool counts_rows =
      call.name == "count" && !call.distinct && star != nullptr && star->qualifier.empty();
  const std::vector<Resolved> args = counts_rows ? std::vector<Resolved>() : ResolveArgs(call);
  AggregateCall result{.name = call.name};
  if (call.filter) {
    result.filter = ResolveCondition(*call.filter, "INVALID_AGGREGATE_FILTER.NOT_BOOLEAN");
  }
  inside_aggregate_ = false;

  AggregateSignature signature{.name = call.name, .settings = settings_};
  for (const Resolved& arg : args) {
    // count(1) is count(*), and need not evaluate anything.
    const bool is_literal = arg.expr->kind == Expr::Kind::kLiteral;
    if (call.name == "count" && !call.distinct && is_literal && !arg.expr->nullable) continue;
    signature.types.push_back(arg.expr->type);
    signature.constants.push_back(is_literal ? arg.expr->value : nullptr);
    result.args.push_back(arg.expr);
  }
  result.accumulator = MakeAccumulator(signature);
  const Accumulator& accumulator = *result.accumulator;
  for (size_t i = 0; i < accumulator.argument_types.size(); ++i) {
    result.args[i] = MakeCast(result.args[i], accumulator.argument_types[i], settings_);
  }

  // A constant option, such as first's ignoreNulls, is not part of the name.
  std::vector<std::string> shown = Each(args, &Resolved::text);
  shown.resize(shown.size() - (result.args.size() - accumulator.argument_types.size()));
  const std::string text =
      fmt::format("{}({}{})", call.name == "mean" ? "avg" : call.name,
                  call.distinct ? "DISTINCT " : "", counts_rows ? "1" : absl::StrJoin(shown, ", "));
  result.column = {NewColumnId(), text, accumulator.type, accumulator.nullable};
  const auto same = std::ranges::find_if(
      *calls, [&](const AggregateCall& other) { return SameCall(other, result); });
  if (same != calls->end()) return Unnamed(same->column.Ref(), text);
  distinct_calls.push_back(call.distinct);
  return Unnamed(calls->emplace_back(std::move(result)).column.Ref(), text);
}

Resolved Resolver::ResolveNode(const ast::Cast& cast) {
  const Resolved value = Resolve(*cast.value);
  Resolved result = Unnamed(
      MakeCast(value.expr, cast.type, settings_, cast.is_try),
      fmt::format("{}CAST({} AS {})", cast.is_try ? "TRY_" : "", value.text, SqlName(*cast.type)));
  if (value.column || value.name != value.text) result.name = value.name;
  return result;
}

Resolved Resolver::ResolveNode(const ast::Alias& alias) {
  if (alias.names.size() != 1) {
    FailAnalysis("MULTI_ALIAS_WITHOUT_GENERATOR", "Only a generator takes several names: {}.",
                 Quoted(alias.names));
  }
  Resolved value = Resolve(*alias.value);
  value.name = alias.names[0];
  value.text += " AS " + value.name;
  value.column.reset();
  return value;
}

Resolved Resolver::ResolveNode(const ast::Extract& extract) {
  const Resolved value = Resolve(*extract.value);
  const Resolved key = Resolve(*extract.key);
  const bool by_name =
      value.expr->type->id() != arrow::Type::MAP && key.expr->type->id() == arrow::Type::STRING;
  return Unnamed(MakeExtract(value.expr, key.expr, settings_),
                 by_name ? value.text + "." + key.text : value.text + "[" + key.text + "]");
}

Resolved Resolver::ResolveNode(const ast::Over& over) {
  const auto* call = std::get_if<ast::Call>(&over.function->node);
  if (call == nullptr || ranks == nullptr || inside_aggregate_) {
    FailAnalysis("UNSUPPORTED_EXPR_FOR_WINDOW", "OVER needs a function, in a select list.");
  }
  Rank rank{.function = call->name};
  std::vector<std::string> clauses;
  for (const ast::ExprPtr& key : over.partition_by) {
    const Resolved resolved = Resolve(*key);
    RequireGroupable(*resolved.expr);
    rank.partition_by.push_back(resolved.expr);
    if (resolved.column && resolved.delay_micros) rank.closes_at = *resolved.column;
    clauses.push_back((clauses.empty() ? "PARTITION BY " : ", ") + resolved.text);
  }
  const bool is_rank =
      call->name == "row_number" || call->name == "rank" || call->name == "dense_rank";
  if (scope_.plan->streaming && !(is_rank && rank.closes_at && !rank.closes_at->is_session)) {
    FailAnalysis("NON_TIME_WINDOW_NOT_SUPPORTED_IN_STREAMING",
                 "`{}` with OVER is not supported here. On a stream, only row_number, rank and "
                 "dense_rank are, partitioned by a time window that has a watermark.",
                 call->name);
  }
  if (!is_rank || !call->args.empty()) Refuse(fmt::format("`{}` with OVER", call->name));
  if (over.order_by.empty()) {
    FailAnalysis("WINDOW_FUNCTION_FRAME_NOT_ORDERED", "`{}` needs an ORDER BY.", call->name);
  }
  for (const ast::SortKey& key : over.order_by) {
    clauses.push_back(fmt::format("{}{} {} NULLS {}", rank.order_by.empty() ? " ORDER BY " : ", ",
                                  Resolve(*key.value).text, key.descending ? "DESC" : "ASC",
                                  key.nulls_first ? "FIRST" : "LAST"));
    rank.order_by.push_back(ResolveSortKey(key));
  }
  const std::string text =
      fmt::format("{}() OVER ({} ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW)",
                  call->name == "row_number" ? call->name : absl::AsciiStrToUpper(call->name),
                  absl::StripLeadingAsciiWhitespace(absl::StrJoin(clauses, "")));
  rank.column = {NewColumnId(), text, arrow::int32(), false};
  return Unnamed(ranks->emplace_back(std::move(rank)).column.Ref(), text);
}

ArrayPtr ResolveConstant(const ast::Expr& expr, const TypePtr& type, std::string_view what,
                         const Settings& settings) {
  Scope empty(MakeNode(Extend{}, {}), {});
  ArrayPtr value =
      ConstantValue(MakeCast(Resolver(empty, settings).Resolve(expr).expr, type, settings));
  if (!value || value->IsNull(0)) {
    FailAnalysis("NON_FOLDABLE_ARGUMENT", "{} must be a constant, and not null.", what);
  }
  return value;
}

void RequireGroupable(const Expr& key) {
  if (!IsOrderable(*key.type)) {
    Refuse(fmt::format("grouping or deduplicating by the type \"{}\"", SqlName(*key.type)));
  }
}

}  // namespace tailrace::plan
