#include "plan/resolver.h"

#include <algorithm>
#include <ranges>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "base/error.h"
#include "types/compare.h"

namespace tailrace::plan {
namespace {

// In a select list, Spark gives false for both IN and NOT IN a subquery where the answer is
// unknown.
ExprPtr OrElse(const ExprPtr& test, bool otherwise, const Settings& settings) {
  return MakeCall("coalesce", {test, MakeLiteral(BoolConstant(otherwise))}, settings);
}

// `CASE x WHEN` and their like repeat a part of the text, so nesting them doubles the work at each
// level. This counts the work on one expression, with its subqueries.
class Effort {
 public:
  Effort() { spent_ = open_++ == 0 ? 0 : spent_; }
  Effort(const Effort&) = delete;
  ~Effort() { --open_; }

  void Add(const Resolved& part) {
    constexpr int64_t kMaxCalls = 250'000;
    constexpr int64_t kLeavesForACall = 16;
    constexpr int64_t kBytesForALeaf = 256;
    spent_ += part.expr->kind == Expr::Kind::kCall ? kLeavesForACall : 1;
    spent_ += std::ssize(part.text) / kBytesForALeaf;
    if (spent_ <= kMaxCalls * kLeavesForACall) return;
    FailAnalysis("EXPRESSION_TOO_LARGE",
                 "An expression is over the limit of {} calls, counting each use of a part.",
                 kMaxCalls);
  }

 private:
  static inline thread_local int open_ = 0;
  static inline thread_local int64_t spent_ = 0;
};

// Aliases that use each other build an expression deeper than the text of any of them.
void CheckAliasDepth(const Resolved& alias) {
  absl::flat_hash_map<const Expr*, int> depths;
  const auto depth_of = [&](this const auto& self, const Expr& expr) -> int {
    if (const auto known = depths.find(&expr); known != depths.end()) return known->second;
    int below = 0;
    for (const ExprPtr& arg : expr.args) below = std::max(below, self(*arg));
    return depths[&expr] = below + 1;
  };
  if (depth_of(*alias.expr) <= 2 * ast::kMaxDepth) return;
  FailAnalysis("EXPRESSION_TOO_LARGE",
               "With the aliases that it uses, `{}` is over the limit of {} levels.", alias.name,
               2 * ast::kMaxDepth);
}

}  // namespace

Resolved Resolved::Of(const NamedColumn& column) {
  return {column.Ref(),        column.name,       column.name,    column,
          column.delay_micros, column.is_session, column.metadata};
}

NamedColumn Resolved::AsColumn() const {
  return column.value_or(NamedColumn{
      Column{NewColumnId(), name, expr->type, expr->nullable, delay_micros, is_session, metadata}});
}

Resolved Resolver::Resolve(const ast::Expr& expr) {
  Effort effort;
  Resolved result = std::visit([&](const auto& node) { return ResolveNode(node); }, expr.node);
  effort.Add(result);
  return result;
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
  for (const Resolved& parameter : parameters_ | std::views::reverse) {
    if (column.plan_id || !settings_.SameName(parameter.name, column.name[0])) continue;
    return ExtractFields({parameter.expr, parameter.name, "namedlambdavariable()"},
                         {column.name.begin() + 1, column.name.end()});
  }
  if (const auto outer = scope_.HasFrameOf(column) ? std::nullopt : FindOuter(column))
    return *outer;
  const auto find_alias = [&]() -> const Resolved* {
    const auto found = std::ranges::find_if(aliases, [&](const Resolved& item) {
      return settings_.SameName(item.name, column.name[0]);
    });
    return found == aliases.end() || column.plan_id ? nullptr : &*found;
  };
  if (!prefer_aliases || inside_aggregate_ || column.name.size() > 1 || find_alias() == nullptr) {
    if (const auto match = scope_.Find(column, settings_, with_dropped)) {
      return ExtractFields(Resolved::Of(match->column), match->fields);
    }
  }
  if (const Resolved* alias = find_alias()) {
    CheckAliasDepth(*alias);
    Resolved value = *alias;
    if (!prefer_aliases) value.text = fmt::format("lateralAliasReference({})", alias->name);
    return ExtractFields(std::move(value), {column.name.begin() + 1, column.name.end()});
  }
  if (const auto outer = FindOuter(column)) return *outer;
  if (const std::string name = absl::AsciiStrToLower(column.name[0]);
      column.name.size() == 1 &&
      (name == "current_date" || name == "current_timestamp" || name == "current_user")) {
    return ResolveNode(ast::Call{name});
  }
  scope_.FailUnresolved(column.name);
}

std::optional<Resolved> Resolver::FindOuter(const ast::Column& column) const {
  if (scope_.surroundings == nullptr) return std::nullopt;
  for (const Scope* outer : scope_.surroundings->outer_scopes | std::views::reverse) {
    if (const auto match =
            outer->HasFrameOf(column) ? outer->Find(column, settings_) : std::nullopt) {
      return ExtractFields(
          {match->column.Ref(), match->column.name, fmt::format("outer({})", match->column.name)},
          match->fields);
    }
  }
  return std::nullopt;
}

Resolved Resolver::ResolveNode(const ast::Picked& picked) {
  return Resolved::Of(*std::ranges::find(scope_.columns, picked.id, &Column::id));
}

Resolved Resolver::ResolveNode(const ast::Subquery& subquery) {
  if (scope_.surroundings == nullptr || !parameters_.empty())
    Refuse("a subquery in a constant, a lambda or a table command");
  std::vector<ExprPtr> values = Each(ResolveArgs(subquery.values), &Resolved::expr);
  const Subquery analysed(subquery.kind,
                          scope_.surroundings->AnalyzeInside(*subquery.query, scope_),
                          std::move(values));
  subqueries != nullptr && !inside_aggregate_ ? subqueries->push_back(analysed)
                                              : analysed.Attach(scope_, settings_);
  constexpr std::array kNames = {"scalarsubquery()", "exists()", "listquery()"};
  ExprPtr result = analysed.result.Ref();
  if (overs != nullptr && subquery.kind == ast::Subquery::Kind::kIn)
    result = OrElse(result, false, settings_);
  return Unnamed(result, kNames[std::to_underlying(subquery.kind)]);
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
  if (star.pattern) {
    const ExprPtr pattern = MakeLiteral(StringConstant(
        fmt::format("(?{})^(?:{})$", settings_.case_sensitive ? "" : "i", *star.pattern)));
    std::erase_if(items, [&](const Resolved& item) {
      return TrueRows(*ConstantValue(MakeCall(
                          "rlike", {MakeLiteral(StringConstant(item.name)), pattern}, settings_)))
          .empty();
    });
  }
  for (const ast::Name& name : star.except) {
    if (name.size() > 1) Refuse("qualified names in * EXCEPT");
    const auto named = [&](const Resolved& item) { return settings_.SameName(item.name, name[0]); };
    if (std::erase_if(items, named) == 0) scope_.FailUnresolved(name);
  }
  return items;
}

std::vector<Resolved> Resolver::ResolveArgs(const ast::Exprs& given) {
  std::vector<Resolved> args;
  for (const ast::ExprPtr& arg : given) {
    if (const auto* star = std::get_if<ast::Star>(&arg->node)) {
      args.append_range(ExpandStar(*star));
    } else {
      args.push_back(Resolve(*arg));
    }
  }
  return args;
}

Resolved Resolver::ResolveNode(const ast::Call& call) {
  if (const auto registered = FindRegistered(call)) return ResolveNode(*registered);
  if (IsAggregateFunction(call.name)) return ResolveAggregate(call);
  if (call.distinct || call.filter || !call.within_group.empty()) {
    FailAnalysis(
        "INVALID_SQL_SYNTAX.FUNCTION_WITH_UNSUPPORTED_SYNTAX",
        "`{}` is not an aggregate function, so it takes no DISTINCT, FILTER or WITHIN GROUP.",
        call.name);
  }
  if (const auto special = ResolveSpecial(call)) return *special;
  std::vector<Resolved> args = ResolveArgs(call.args);
  if ((call.name == "not" || call.name == "!") && args.size() == 1 &&
      args[0].text == "listquery()" && args[0].expr->name == "coalesce")
    args[0].expr = OrElse(args[0].expr->args[0], true, settings_);
  Resolved result = Unnamed(MakeCall(call.name, Each(args, &Resolved::expr), settings_),
                            CallDisplayName(call.name, Each(args, &Resolved::text)));
  if (call.name == "window_time") result.delay_micros = args[0].delay_micros;
  return result;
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
  if (!alias.metadata.empty()) value.metadata = alias.metadata;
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
