#include "plan/changes.h"

#include <algorithm>

#include <arrow/type.h>

#include "base/error.h"
#include "plan/combine.h"
#include "plan/resolver.h"

namespace tailrace::plan {
namespace {

using Clause = ast::Changes::Clause;

class ChangePlanner {
 public:
  ChangePlanner(const ast::Changes& changes, Scope target, std::optional<Scope> source,
                const Settings& settings)
      : changes_(changes),
        settings_(settings),
        target_(std::move(target)),
        source_(std::move(source)) {}

  Scope Plan() {
    Column row = *target_.FindUnlisted(changes_.row_column, settings_);
    row.nullable = true;
    const ExprPtr has_source = Join();
    const ExprPtr has_target = Call("isnotnull", {row.Ref()});
    const std::array situations = {Call("and", {has_target, has_source}), Call("not", {has_target}),
                                   Call("not", {has_source})};

    std::vector<ExprPtr> choice;
    std::vector<ExprPtr> kinds;
    std::vector<std::vector<ExprPtr>> values(target_.columns.size());
    const Column chosen{NewColumnId(), "clause", arrow::int32()};
    for (const Clause& clause : changes_.clauses) {
      Scope scope = ScopeOf(clause.when);
      const ExprPtr number = Int(std::ssize(choice));
      const ExprPtr& situation = situations[static_cast<int>(clause.when)];
      choice.append_range(std::array{
          clause.condition ? Call("and", {situation, Condition(scope, *clause.condition)})
                           : situation,
          number});
      const ExprPtr applies = Call("=", {chosen.Ref(), number});
      kinds.append_range(std::array{applies, Int(static_cast<int>(clause.action))});
      for (size_t i = 0; const ExprPtr& value : ValuesOf(clause, scope))
        values[i++].append_range(std::array{applies, value});
      if (scope.plan != joined_.plan)
        Refuse("subqueries, generators and windows in the clauses of MERGE and UPDATE");
    }
    joined_.Apply(Extend{{Computed{chosen, Call("when", choice)}}});
    joined_.Apply(Filter{Call("isnotnull", {chosen.Ref()})});

    Extend result;
    const auto add = [&](const ExprPtr& value, const std::string& name) {
      result.columns.push_back({ColumnFor(*value, name), value});
    };
    add(Call("when", kinds), "change");
    add(row.Ref(), "row");
    for (size_t i = 0; i < values.size(); ++i) {
      const Column& column = target_.columns[i];
      add(values[i].empty() ? Null(column.type)
                            : MakeCast(Call("when", values[i]), column.type, settings_),
          column.name);
    }
    return {MakeNode(result, {joined_.plan}), NewColumns(result)};
  }

 private:
  ExprPtr Call(std::string_view name, std::vector<ExprPtr> args) const {
    return MakeCall(name, std::move(args), settings_);
  }
  static ExprPtr Int(int64_t value) { return MakeLiteral(IntegerConstant(value, arrow::int32())); }
  static ExprPtr Null(const TypePtr& type) { return MakeLiteral(NullArray(type, 1)); }
  ExprPtr Condition(Scope& scope, const ast::Expr& condition) const {
    return Resolver(scope, settings_)
        .ResolveCondition(condition, "DATATYPE_MISMATCH.FILTER_NOT_BOOLEAN");
  }

  // Returns what says that a row has a source.
  ExprPtr Join() {
    const ExprPtr yes = MakeLiteral(BoolConstant(true));
    if (!source_) {
      joined_ = target_;
      if (changes_.condition) joined_.Apply(Filter{Condition(joined_, *changes_.condition)});
      return yes;
    }
    if (source_->plan->streaming)
      Refuse("a stream as the source of MERGE. Merge each batch in foreachBatch");
    const auto has = [&](Clause::When when) {
      return std::ranges::contains(changes_.clauses, when, &Clause::when);
    };
    const bool all_of_source = has(Clause::When::kNotMatched);
    const JoinType type = has(Clause::When::kNotMatchedBySource)
                              ? (all_of_source ? JoinType::kFull : JoinType::kLeft)
                              : (all_of_source ? JoinType::kRight : JoinType::kInner);
    Column marker = source_->Compute(yes, "has_source");
    marker.nullable = true;
    joined_ =
        AnalyzeJoin({.type = type, .condition = changes_.condition}, target_, *source_, settings_);
    return Call("isnotnull", {marker.Ref()});
  }

  // A clause for rows of one side names only that side's columns.
  Scope ScopeOf(Clause::When when) const {
    Scope scope = joined_;
    const auto middle = scope.columns.begin() + std::ssize(target_.columns);
    if (when == Clause::When::kNotMatched) scope.columns.erase(scope.columns.begin(), middle);
    if (when == Clause::When::kNotMatchedBySource) scope.columns.erase(middle, scope.columns.end());
    return scope;
  }

  // None for a DELETE.
  std::vector<ExprPtr> ValuesOf(const Clause& clause, Scope& scope) const {
    std::vector<ExprPtr> values;
    if (clause.action == Clause::Action::kDelete) return values;
    for (size_t i = 0; i < target_.columns.size(); ++i) {
      const Column& column = target_.columns[i];
      values.push_back(clause.action == Clause::Action::kUpdate ? joined_.columns[i].Ref()
                                                                : Null(column.type));
      if (!clause.assignments.empty()) continue;
      const Scope from = ScopeOf(Clause::When::kNotMatched);
      if (changes_.evolves && !from.Find({{column.name}}, settings_)) continue;
      values[i] = Stored(from.Get(column.name, settings_).Ref(), column.name, column.type);
    }
    std::vector<std::pair<ColumnId, ast::Name>> assigned;
    for (const auto& [name, value] : clause.assignments) {
      const auto match = target_.Find({name}, settings_);
      const auto column = match ? std::ranges::find(target_.columns, match->column.id, &Column::id)
                                : target_.columns.end();
      if (column == target_.columns.end()) target_.FailUnresolved(name);
      for (const auto& [id, fields] : assigned) {
        const auto [own, other] = std::ranges::mismatch(match->fields, fields);
        if (id == column->id && (own == match->fields.end() || other == fields.end())) {
          FailAnalysis("DELTA_CONFLICT_SET_COLUMN", "{} is given a value twice.", Quoted(name));
        }
      }
      assigned.emplace_back(column->id, match->fields);
      ExprPtr& slot = values[column - target_.columns.begin()];
      slot = Replaced(slot, match->fields, Resolver(scope, settings_).Resolve(*value).expr,
                      name.back());
    }
    return values;
  }

  ExprPtr FieldOf(const ExprPtr& parent, const std::string& name) const {
    return MakeExtract(parent, MakeLiteral(StringConstant(name)), settings_);
  }

  ExprPtr StructOf(const TypePtr& type,
                   const std::function<ExprPtr(const arrow::Field&)>& value_of) const {
    std::vector<ExprPtr> args;
    for (const FieldPtr& field : type->fields())
      args.append_range(std::array{MakeLiteral(StringConstant(field->name())), value_of(*field)});
    return MakeCast(Call("named_struct", args), type, settings_);
  }

  // `whole` with a new value at a path of fields.
  ExprPtr Replaced(const ExprPtr& whole, std::span<const std::string> path, const ExprPtr& value,
                   const std::string& name) const {
    if (path.empty()) return Stored(value, name, whole->type);
    FieldOf(whole, path[0]);
    if (whole->type->id() != arrow::Type::STRUCT) Refuse("setting a part of an array or a map");
    return StructOf(whole->type, [&](const arrow::Field& field) {
      const ExprPtr old = FieldOf(whole, field.name());
      return settings_.SameName(field.name(), path[0]) ? Replaced(old, path.subspan(1), value, name)
                                                       : old;
    });
  }

  // A struct's fields go by name where the table has all of its names, and otherwise by position.
  ExprPtr Stored(const ExprPtr& value, const std::string& name, const TypePtr& type) const {
    const auto has = [&](const TypePtr& parent, const std::string& wanted) {
      return std::ranges::any_of(parent->fields(), [&](const FieldPtr& field) {
        return settings_.SameName(field->name(), wanted);
      });
    };
    if (type->id() != arrow::Type::STRUCT || value->type->id() != type->id() ||
        SameType(*value->type, *type) ||
        !std::ranges::all_of(value->type->fields(),
                             [&](const FieldPtr& field) { return has(type, field->name()); })) {
      return MakeStoreCast(value, arrow::Field(name, type), settings_);
    }
    return Call("when", {Call("isnotnull", {value}), StructOf(type, [&](const arrow::Field& field) {
                           return has(value->type, field.name())
                                      ? Stored(FieldOf(value, field.name()), field.name(),
                                               field.type())
                                      : Null(field.type());
                         })});
  }

  const ast::Changes& changes_;
  const Settings& settings_;
  Scope target_;
  std::optional<Scope> source_;
  Scope joined_;
};

}  // namespace

Scope AnalyzeChanges(const ast::Changes& changes, Scope target, std::optional<Scope> source,
                     const Settings& settings) {
  return ChangePlanner(changes, std::move(target), std::move(source), settings).Plan();
}

}  // namespace tailrace::plan
