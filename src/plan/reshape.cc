#include "plan/reshape.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <arrow/type_traits.h>
#include <fmt/format.h>

#include "functions/rows.h"
#include "plan/combine.h"
#include "plan/select.h"
#include "types/text.h"

namespace tailrace::plan {
namespace {

using ast::MakeCallOf;
using ast::MakeExpr;
using ast::MakeText;
using Names = std::vector<std::string>;

// The first of the caller's arguments is the input.
template <typename... Rest>
ast::RelationPtr Derive(const std::tuple<ast::RelationPtr, Rest...>& arguments,
                        std::function<Scope(Scope, const Settings&)> analyze) {
  return ast::MakeRelation(ast::Derived{
      {std::get<0>(arguments)},
      [analyze = std::move(analyze)](std::vector<Scope> inputs, const Settings& settings) {
        return analyze(std::move(inputs[0]), settings);
      },
      arguments});
}

ast::ExprPtr Pick(const Column& column) { return MakeExpr(ast::Picked{column.id}); }
ast::ExprPtr Named(ast::ExprPtr value, std::string name) {
  return MakeExpr(ast::Alias{std::move(value), {std::move(name)}});
}
ast::ExprPtr Number(int64_t value) {
  return MakeExpr(ast::Literal{IntegerConstant(value, arrow::int64())});
}

// The visible columns that none of these expressions reads.
ast::Exprs OtherColumns(Scope scope, const ast::Exprs& exprs, const Settings& settings) {
  std::vector<AggregateCall> calls;
  Resolver resolver(scope, settings);
  resolver.calls = &calls;
  std::vector<ExprPtr> used;
  for (const ast::ExprPtr& expr : exprs)
    used.append_range(Each(resolver.ResolveItem(*expr), &Resolved::expr));
  for (const AggregateCall& call : calls) used.append_range(call.args);
  ast::Exprs others;
  for (const Column& column : scope.columns) {
    if (std::ranges::none_of(used, [&](const ExprPtr& expr) { return ReadsAny(*expr, {column}); }))
      others.push_back(Pick(column));
  }
  return others;
}

Columns Chosen(const Scope& scope, const Names& names, const Settings& settings) {
  Columns columns = names.empty() ? scope.Visible() : Columns();
  for (const std::string& name : names) {
    const bool quoted = name.size() > 1 && name.starts_with('`') && name.ends_with('`');
    columns.push_back(scope.Get(quoted ? name.substr(1, name.size() - 2) : name, settings));
  }
  return columns;
}

// `change` gets each column's place among the chosen ones, and returns null to leave it as it is.
template <typename Values>
ast::RelationPtr ChangeColumns(
    const std::tuple<ast::RelationPtr, Names, Values>& arguments,
    std::function<ExprPtr(const Column&, size_t, Resolver&, const Settings&)> change) {
  return Derive(arguments, [names = std::get<Names>(arguments), change = std::move(change)](
                               Scope scope, const Settings& settings) {
    const Columns chosen = Chosen(scope, names, settings);
    Resolver resolver(scope, settings);
    std::vector<Resolved> items;
    for (const NamedColumn& column : scope.columns) {
      const size_t place = std::ranges::find(chosen, column.id, &Column::id) - chosen.begin();
      const ExprPtr changed =
          place < chosen.size() ? change(column, place, resolver, settings) : nullptr;
      items.push_back(changed ? Unnamed(changed, column.name) : Resolved::Of(column));
    }
    Project(scope, items);
    return scope;
  });
}

bool SameKind(const arrow::DataType& a, const arrow::DataType& b) {
  return a.id() == b.id() || (IsNumeric(a) && IsNumeric(b));
}

ExprPtr WithNanAsNull(const Column& column, const Settings& settings) {
  if (!arrow::is_floating(column.type->id())) return column.Ref();
  return MakeCall(
      "when",
      {MakeCall("not", {MakeCall("isnan", {column.Ref()}, settings)}, settings), column.Ref()},
      settings);
}

ast::Exprs FindPivotValues(const Scope& scope, const ast::ExprPtr& column,
                           const Settings& settings) {
  if (scope.plan->streaming)
    FailAnalysis("_LEGACY_ERROR_TEMP_3102", "A pivot of a stream needs its values to be listed.");
  const int64_t most = settings.conf.GetInt("spark.sql.pivotMaxValues", 1).value_or(10'000);
  Scope distinct =
      AnalyzeSelect({.items = {column}, .distinct = true, .order_by = {{column}}}, scope, settings);
  distinct.Apply(Limit{most + 1});
  ast::Exprs values;
  for (const Chunk& chunk :
       scope.surroundings->environment().run({distinct.plan, distinct.Visible()})) {
    for (int32_t row = 0; row < chunk.rows; ++row)
      values.push_back(MakeExpr(ast::Literal{Take(chunk.columns[0], {&row, 1})}));
  }
  if (std::ssize(values) > most)
    FailAnalysis("_LEGACY_ERROR_TEMP_1324",
                 "The pivot column has more than spark.sql.pivotMaxValues = {} values.", most);
  return values;
}

ast::ExprPtr Statistic(const Column& column, const std::string& given) {
  const std::string name = absl::AsciiStrToLower(given);
  const ast::ExprPtr value = Pick(column);
  const ast::ExprPtr number =
      IsNumeric(*column.type) ? value : MakeExpr(ast::Cast{value, arrow::float64(), true});
  if (const auto percent =
          name.ends_with('%') ? ParseDouble(name.substr(0, name.size() - 1)) : std::nullopt) {
    return MakeCallOf("percentile_approx",
                      {number, MakeExpr(ast::Literal{DoubleConstant(*percent / 100)})});
  }
  if (name == "mean" || name == "stddev") return MakeCallOf(name, {number});
  if (name == "count_distinct") return MakeExpr(ast::Call{"count", {value}, true});
  if (name == "count" || name == "min" || name == "max" || name == "approx_count_distinct")
    return MakeCallOf(name, {value});
  Fail(ErrorKind::kIllegalArgument, "UNRECOGNIZED_STATISTIC", "'{}' is not a statistic.", given);
}

// A struct's fields match by name, at any depth.
ExprPtr Conformed(const std::vector<ExprPtr>& values, const Fields& given,
                  const arrow::Field& wanted, const Settings& settings) {
  const auto found = std::ranges::find_if(given, [&](const FieldPtr& field) {
    return settings.SameName(field->name(), wanted.name());
  });
  if (found == given.end()) {
    if (!wanted.nullable())
      FailAnalysis("UNRESOLVED_COLUMN.WITHOUT_SUGGESTION",
                   "There is no column `{}`, and it cannot be null.", wanted.name());
    return MakeLiteral(NullArray(wanted.type(), 1));
  }
  const ExprPtr& value = values[found - given.begin()];
  if (wanted.type()->num_fields() == 0 || SameType(*value->type, *wanted.type()))
    return MakeStoreCast(value, wanted, settings);
  if (value->type->id() != arrow::Type::STRUCT || wanted.type()->id() != arrow::Type::STRUCT) {
    if (SimpleName(*wanted.type()).contains("struct<"))
      Refuse("DataFrame.to where structs inside arrays or maps differ");
    return MakeStoreCast(value, wanted, settings);
  }
  std::vector<ExprPtr> fields;
  for (int i = 0; i < value->type->num_fields(); ++i)
    fields.push_back(MakeCall("get_field", {value, MakeLiteral(IntConstant(i))}, settings));
  std::vector<ExprPtr> pairs;
  for (const FieldPtr& field : wanted.type()->fields()) {
    pairs.insert(pairs.end(), {MakeLiteral(StringConstant(field->name())),
                               Conformed(fields, value->type->fields(), *field, settings)});
  }
  return MakeCall(
      "when", {MakeCall("isnotnull", {value}, settings), MakeCall("named_struct", pairs, settings)},
      settings);
}

}  // namespace

// Counts each distinct row on both sides, and repeats it as often as the counts say.
ast::RelationPtr CompareSets(ast::RelationPtr left, ast::RelationPtr right, bool intersects,
                             bool keeps_repeats) {
  const auto analyze = [=](std::vector<Scope> sides, const Settings& settings) {
    if (sides[0].plan->streaming || sides[1].plan->streaming)
      FailAnalysis("_LEGACY_ERROR_TEMP_3102",
                   "INTERSECT and EXCEPT are not supported on a stream.");
    for (int side = 0; side < 2; ++side)
      sides[side].columns.push_back(
          sides[side].Compute(MakeLiteral(BoolConstant(side == 0)), "is_left"));
    const Scope all = AnalyzeUnion({}, sides[0], sides[1], settings);
    ast::Exprs keys;
    for (const Column& column : all.columns) keys.push_back(Pick(column));
    ast::Exprs counts{MakeCallOf("count_if", {keys.back()}),
                      MakeCallOf("count_if", {MakeCallOf("not", {keys.back()})})};
    keys.pop_back();
    if (!keeps_repeats) {
      for (ast::ExprPtr& count : counts) count = MakeCallOf("least", {count, Number(1)});
    }
    Scope scope = AnalyzeSelect({.items = {MakeCallOf(intersects ? "least" : "-", counts)},
                                 .group_by = keys,
                                 .output_keys = true},
                                all, settings);
    Resolver(scope, settings)
        .ResolveGenerator(
            {"explode", {MakeCallOf("array_repeat", {Number(0), Pick(scope.columns.back())})}},
            false, {});
    scope.columns.pop_back();
    return scope;
  };
  return ast::MakeRelation(
      ast::Derived{{left, right}, analyze, std::tuple(left, right, intersects, keeps_repeats)});
}

ast::RelationPtr Pivot(ast::RelationPtr input, PivotSpec spec) {
  return Derive(std::tuple(input, spec), [spec](Scope scope, const Settings& settings) {
    ast::Exprs used = spec.aggregates;
    used.push_back(spec.column);
    ast::Select select{
        .group_by = spec.group_by ? *spec.group_by : OtherColumns(scope, used, settings),
        .output_keys = true};
    Names prefixes;
    Resolver resolver(scope, settings);
    const TypePtr type = resolver.Resolve(*spec.column).expr->type;
    for (const ast::ExprPtr& value :
         spec.values.empty() ? FindPivotValues(scope, spec.column, settings) : spec.values) {
      const Resolved resolved = resolver.Resolve(*value);
      const ArrayPtr constant = ConstantValue(resolved.expr);
      if (!constant)
        FailAnalysis("NON_LITERAL_PIVOT_VALUES", "A pivot's value must be a constant, not \"{}\".",
                     resolved.text);
      std::string name = resolved.name != resolved.text ? resolved.name : "";
      if (name.empty()) AppendText(*constant, 0, settings.zone, TextStyle::kCast, name);
      for (const ast::ExprPtr& aggregate : spec.aggregates) {
        select.items.push_back(MakeExpr(ast::PivotCell{
            aggregate, MakeCallOf("<=>", {spec.column, MakeExpr(ast::Cast{value, type})})}));
        prefixes.push_back(name);
      }
    }
    scope = AnalyzeSelect(select, std::move(scope), settings);
    auto column = scope.columns.end() - std::ssize(prefixes);
    for (const std::string& prefix : prefixes) {
      column->name = spec.aggregates.size() == 1 ? prefix : prefix + "_" + column->name;
      ++column;
    }
    return scope;
  });
}

ast::RelationPtr Unpivot(ast::RelationPtr input, UnpivotSpec spec) {
  return Derive(std::tuple(input, spec), [spec](Scope scope, const Settings& settings) {
    ast::Select select{.items = spec.ids ? *spec.ids : OtherColumns(scope, *spec.values, settings)};
    ast::Exprs rows;
    std::vector<TypePtr> types;
    for (const ast::ExprPtr& value :
         spec.values ? *spec.values : OtherColumns(scope, *spec.ids, settings)) {
      const Resolved resolved = Resolver(scope, settings).Resolve(*value);
      types.push_back(resolved.expr->type);
      if (!SameKind(*types[0], *types.back()) &&
          (types[0]->id() == arrow::Type::STRING || types.back()->id() == arrow::Type::STRING)) {
        FailAnalysis("UNPIVOT_VALUE_DATA_TYPE_MISMATCH",
                     "The values have no common type: \"{}\" and \"{}\".", SqlName(*types[0]),
                     SqlName(*types.back()));
      }
      rows.push_back(MakeCallOf("struct", {Named(MakeText(resolved.name), spec.name_column),
                                           Named(value, spec.value_column)}));
    }
    if (rows.empty())
      FailAnalysis("UNPIVOT_REQUIRES_VALUE_COLUMNS",
                   "Unpivoting needs at least one column of values.");
    RequireCommonType(types, "UNPIVOT_VALUE_DATA_TYPE_MISMATCH", spec.value_column, settings);
    select.items.push_back(MakeCallOf("inline", {MakeCallOf("array", rows)}));
    scope = AnalyzeSelect(select, std::move(scope), settings);
    if (!spec.keeps_nulls)
      scope.Apply(Filter{MakeCall("isnotnull", {scope.columns.back().Ref()}, settings)});
    return scope;
  });
}

ast::RelationPtr FillNulls(ast::RelationPtr input, Names names, ast::Exprs values) {
  if (values.size() != 1 && (values.empty() || values.size() != names.size()))
    FailAnalysis("NUM_COLUMNS_MISMATCH", "A fill needs one value, or one for each column.");
  return ChangeColumns(
      std::tuple(input, names, values),
      [values](const Column& column, size_t place, Resolver& resolver,
               const Settings& settings) -> ExprPtr {
        const ExprPtr value = resolver.Resolve(*values[values.size() == 1 ? 0 : place]).expr;
        if (values.size() == 1 && !SameKind(*value->type, *column.type)) return nullptr;
        return MakeCall("coalesce",
                        {WithNanAsNull(column, settings), MakeCast(value, column.type, settings)},
                        settings);
      });
}

ast::RelationPtr DropNulls(ast::RelationPtr input, Names names, std::optional<int> least_present) {
  return Derive(
      std::tuple(input, names, least_present),
      [names, least_present](Scope scope, const Settings& settings) {
        std::vector<ExprPtr> present;
        for (const Column& column : Chosen(scope, names, settings))
          present.push_back(MakeCall("isnotnull", {WithNanAsNull(column, settings)}, settings));
        ExprPtr count = MakeLiteral(IntConstant(0));
        for (const ExprPtr& one : present)
          count = MakeCall("+", {count, MakeCast(one, arrow::int32(), settings)}, settings);
        scope.Apply(Filter{MakeCall(
            ">=", {count, MakeLiteral(IntConstant(least_present.value_or(present.size())))},
            settings)});
        return scope;
      });
}

ast::RelationPtr ReplaceValues(ast::RelationPtr input, Names names,
                               std::vector<std::pair<ast::ExprPtr, ast::ExprPtr>> replacements) {
  return ChangeColumns(
      std::tuple(input, names, replacements),
      [replacements](const Column& column, size_t, Resolver& resolver,
                     const Settings& settings) -> ExprPtr {
        std::vector<ExprPtr> branches;
        for (const auto& [from, to] : replacements) {
          const ExprPtr old = resolver.Resolve(*from).expr;
          if (!SameKind(*old->type, *column.type)) continue;
          branches.insert(branches.end(),
                          {MakeCall("=", {column.Ref(), old}, settings),
                           MakeCast(resolver.Resolve(*to).expr, column.type, settings)});
        }
        branches.push_back(column.Ref());
        return branches.size() == 1 ? nullptr : MakeCall("when", branches, settings);
      });
}

ast::RelationPtr Summarize(ast::RelationPtr input, Names names, Names statistics) {
  return Derive(std::tuple(input, names, statistics), [names, statistics](
                                                          Scope scope, const Settings& settings) {
    ast::Exprs rows;
    for (const std::string& statistic : statistics) {
      ast::Exprs cells{Named(MakeText(statistic), "summary")};
      for (const Column& column : Chosen(scope, names, settings)) {
        if (!IsNumeric(*column.type) && column.type->id() != arrow::Type::STRING) continue;
        cells.push_back(
            Named(MakeExpr(ast::Cast{Statistic(column, statistic), arrow::utf8()}), column.name));
      }
      rows.push_back(MakeCallOf("struct", cells));
    }
    scope = AnalyzeSelect({.items = {MakeCallOf("array", rows)}, .group_by = ast::Exprs()},
                          std::move(scope), settings);
    const ast::ExprPtr table = MakeCallOf("inline", {Pick(scope.columns[0])});
    return AnalyzeSelect({.items = {table}}, std::move(scope), settings);
  });
}

ast::RelationPtr ToSchema(ast::RelationPtr input, Fields fields) {
  return Derive(std::tuple(input, fields), [fields](Scope scope, const Settings& settings) {
    std::vector<ExprPtr> values;
    for (const Column& column : scope.columns) values.push_back(column.Ref());
    std::vector<Resolved> items;
    for (const FieldPtr& field : fields)
      items.push_back(
          Unnamed(Conformed(values, FieldsOf(scope.Visible()), *field, settings), field->name()));
    Project(scope, items);
    return scope;
  });
}

std::vector<ast::Exprs> RollupSets(const std::vector<ast::Exprs>& items) {
  std::vector<ast::Exprs> sets(1);
  for (const ast::Exprs& item : items)
    sets.insert(sets.begin(), ast::Exprs(sets[0]))->append_range(item);
  return sets;
}

std::vector<ast::Exprs> CubeSets(const std::vector<ast::Exprs>& items) {
  std::vector<ast::Exprs> sets(1);
  for (const ast::Exprs& item : items) {
    if (2 * sets.size() > kMaxGroupingSets)
      Refuse(fmt::format("more than {} grouping sets", kMaxGroupingSets));
    const std::vector<ast::Exprs> without = sets;
    for (ast::Exprs& set : sets) set.append_range(item);
    sets.append_range(without);
  }
  return sets;
}

}  // namespace tailrace::plan
