#include "plan/combine.h"

#include <algorithm>

#include <absl/strings/str_join.h>
#include <arrow/type.h>

#include "base/error.h"
#include "plan/resolver.h"
#include "plan/subqueries.h"
#include "types/coercion.h"

namespace tailrace::plan {
namespace {

const NamedColumn* FindByName(const NamedColumns& columns, std::string_view name,
                              const Settings& settings) {
  const auto found = std::ranges::find_if(
      columns, [&](const NamedColumn& column) { return settings.SameName(column.name, name); });
  return found == columns.end() ? nullptr : &*found;
}

NamedColumns HiddenJoinKeys(const Scope& side) {
  NamedColumns keys;
  for (const auto* hidden = side.hidden.get(); hidden != nullptr && !hidden->dropped;
       hidden = hidden->next.get()) {
    keys.append_range(hidden->columns);
  }
  return keys;
}

NamedColumns Nullable(NamedColumns columns, bool nullable) {
  for (NamedColumn& column : columns) column.nullable = column.nullable || nullable;
  return columns;
}

// The scope of both sides' columns, before there is a plan for it.
Scope SideBySide(const Scope& left, bool left_nullable, const Scope& right, bool right_nullable) {
  Scope scope(MakeNode(Extend{}, {left.plan, right.plan}), {});
  scope.columns = Nullable(left.columns, left_nullable);
  scope.columns.append_range(Nullable(right.columns, right_nullable));
  NamedColumns hidden = Nullable(HiddenJoinKeys(left), left_nullable);
  hidden.append_range(Nullable(HiddenJoinKeys(right), right_nullable));
  scope.Hide(std::move(hidden), false);
  scope.surroundings = left.surroundings;
  scope.lineage = left.lineage;
  scope.lineage.append_range(right.lineage);
  return scope;
}

using KeyPair = std::pair<NamedColumn, NamedColumn>;

std::vector<KeyPair> UsingKeys(const ast::Join& join, const Scope& left, const Scope& right,
                               const Settings& settings) {
  std::vector<std::string> names = join.using_columns;
  for (const NamedColumn& column : left.columns) {
    if (join.natural && FindByName(right.columns, column.name, settings) != nullptr) {
      names.push_back(column.name);
    }
  }
  std::vector<KeyPair> keys;
  for (const std::string& name : names) {
    const NamedColumn* left_key = FindByName(left.columns, name, settings);
    const NamedColumn* right_key = FindByName(right.columns, name, settings);
    if (left_key == nullptr || right_key == nullptr) {
      FailAnalysis("UNRESOLVED_USING_COLUMN_FOR_JOIN", "The {} side of the join has no column {}.",
                   left_key == nullptr ? "left" : "right", Quoted({name}));
    }
    keys.emplace_back(*left_key, *right_key);
  }
  return keys;
}

// Each pair of keys becomes one column, at the front.
void MergeKeys(Scope& scope, JoinType type, const std::vector<KeyPair>& keys,
               const Settings& settings) {
  NamedColumns merged;
  NamedColumns hidden;
  const auto take = [&](const NamedColumn& key) {
    const auto found = std::ranges::find(scope.columns, key.id, &Column::id);
    if (found == scope.columns.end()) return key;
    NamedColumn column = *found;
    scope.columns.erase(found);
    return column;
  };
  for (const auto& [left_key, right_key] : keys) {
    const NamedColumn left = take(left_key);
    const NamedColumn right = take(right_key);
    if (type == JoinType::kFull) {
      merged.push_back(
          scope.Compute(MakeCall("coalesce", {left.Ref(), right.Ref()}, settings), left.name));
    } else {
      merged.push_back(type == JoinType::kRight ? right : left);
    }
    if (type == JoinType::kFull || type == JoinType::kRight) hidden.push_back(left);
    if (type <= JoinType::kFull && type != JoinType::kRight) hidden.push_back(right);
  }
  scope.columns.insert_range(scope.columns.begin(), merged);
  scope.Hide(std::move(hidden), false);
}

// Orders the right side's columns as the left's, adding nulls for those that either lacks.
void AlignByName(const ast::Union& united, Scope& left, Scope& right, const Settings& settings) {
  const auto null_like = [](Scope& side, const NamedColumn& column) {
    return side.Compute(MakeLiteral(NullArray(column.type, 1)), column.name);
  };
  NamedColumns aligned;
  for (const NamedColumn& column : left.columns) {
    const bool present = FindByName(right.columns, column.name, settings) != nullptr;
    if (!present && !united.allow_missing) {
      FailAnalysis("UNRESOLVED_COLUMN_AMONG_FIELD_NAMES",
                   "The right side of the union has no column {}.", Quoted({column.name}));
    }
    aligned.push_back(present ? right.Get(column.name, settings) : null_like(right, column));
    // Casts match fields by position, which here would mix them up.
    if (!SameType(*column.type, *aligned.back().type) && column.type->num_fields() > 0 &&
        SimpleName(*column.type).contains("struct<")) {
      Refuse("unionByName of structs whose fields differ");
    }
  }
  for (const NamedColumn& column : right.columns) {
    if (FindByName(left.columns, column.name, settings) != nullptr) continue;
    aligned.push_back(column);
    if (united.allow_missing) left.columns.push_back(null_like(left, column));
  }
  right.columns = std::move(aligned);
}

}  // namespace

Scope AnalyzeJoin(const ast::Join& join, Scope left, Scope right, const Settings& settings) {
  if (join.lateral && (join.natural || !join.using_columns.empty()))
    Refuse("LATERAL with USING or NATURAL");
  Join node{.type = join.type};
  const std::vector<KeyPair> keys = UsingKeys(join, left, right, settings);
  for (const auto& [left_key, right_key] : keys) {
    node.conditions.push_back(MakeCall("=", {left_key.Ref(), right_key.Ref()}, settings));
  }
  if (join.condition) {
    Scope both = SideBySide(left, false, right, false);
    const NodePtr before = both.plan;
    node.conditions.append_range(
        Conjuncts(Resolver(both, settings)
                      .ResolveCondition(*join.condition, "JOIN_CONDITION_IS_NOT_BOOLEAN_TYPE")));
    if (both.plan != before)
      Refuse("window() or a subquery inside a join condition; select it on its side first");
  }
  const NodePtr lateral =
      join.lateral ? PlanLateralJoin(left.plan, right, join.type, node.conditions, settings)
                   : nullptr;
  const std::array sides{&left, &right};
  for (int side = 0; side < 2; ++side) {
    std::ranges::copy_if(sides[side]->columns, std::back_inserter(node.times[side]),
                         [](const Column& column) { return column.delay_micros.has_value(); });
  }

  const bool is_full = join.type == JoinType::kFull;
  const bool left_only = join.type == JoinType::kSemi || join.type == JoinType::kAnti;
  Scope nothing(right.plan, {});
  nothing.lineage = right.lineage;
  Scope scope = SideBySide(left, is_full || join.type == JoinType::kRight,
                           left_only ? nothing : right, is_full || join.type == JoinType::kLeft);
  scope.plan = lateral ? lateral
                       : MakeNode(node, {left.plan, right.plan}, {left.Visible(), right.Visible()});
  MergeKeys(scope, join.type, keys, settings);
  return scope;
}

Scope AnalyzeUnion(const ast::Union& united, Scope left, Scope right, const Settings& settings) {
  if (united.by_name) AlignByName(united, left, right, settings);
  if (left.columns.size() != right.columns.size()) {
    FailAnalysis("NUM_COLUMNS_MISMATCH",
                 "UNION needs inputs with the same number of columns, but they have {} and {}.",
                 left.columns.size(), right.columns.size());
  }
  Union node{.sources = {{}, {}}};
  for (size_t i = 0; i < left.columns.size(); ++i) {
    // As in Spark, the result's columns are the left side's.
    Column column = left.columns[i];
    const Column& other = right.columns[i];
    column.nullable = column.nullable || other.nullable;
    column.type = RequireCommonType({column.type, other.type}, "INCOMPATIBLE_COLUMN_TYPE",
                                    column.name, settings);
    for (int side = 0; side < 2; ++side) {
      Scope& input = side == 0 ? left : right;
      const ExprPtr cast = MakeCast(input.columns[i].Ref(), column.type, settings);
      node.sources[side].push_back(
          cast->kind == Expr::Kind::kColumn ? cast->column : input.Compute(cast, column.name).id);
    }
    column.id = std::ranges::contains(node.columns, node.sources[0][i], &Column::id)
                    ? NewColumnId()
                    : node.sources[0][i];
    node.columns.push_back(column);
  }
  Scope scope(MakeNode(node, {left.plan, right.plan}), node.columns);
  scope.surroundings = left.surroundings;
  for (size_t i = 0; i < left.columns.size(); ++i) {
    scope.columns[i].qualifier = left.columns[i].qualifier;
  }
  scope.lineage = left.lineage;
  return scope;
}

TypePtr RequireCommonType(const std::vector<TypePtr>& types, std::string_view condition,
                          std::string_view column, const Settings& settings) {
  if (TypePtr common = CommonType(types, settings.ansi)) return common;
  std::vector<std::string> names;
  for (const TypePtr& type : types) {
    if (!std::ranges::contains(names, SqlName(*type))) names.push_back(SqlName(*type));
  }
  FailAnalysis(condition, "The values of the column `{}` have no common type: {}.", column,
               absl::StrJoin(names, ", "));
}

}  // namespace tailrace::plan
