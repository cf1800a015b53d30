#include "plan/select.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "base/error.h"
#include "types/size_limits.h"

namespace tailrace::plan {
namespace {

class SelectPlanner {
 public:
  SelectPlanner(const ast::Select& select, Scope input, const Settings& settings)
      : select_(select), scope_(std::move(input)), settings_(settings) {}

  Scope Plan() {
    ResolveClauses();
    const bool aggregates =
        select_.group_by || select_.group_by_all || having_ || !aggregate_.calls.empty();
    if (aggregates) PlanAggregate();
    for (const Subquery& subquery : subqueries_) subquery.Attach(scope_, settings_);
    if (having_) scope_.Apply(Filter{having_});
    for (const Over& over : overs_) scope_.Apply(over);

    Project(scope_, items_);
    if (select_.distinct) PlanDistinct();
    if (!order_.empty()) PlanSort();
    return std::move(scope_);
  }

 private:
  void ResolveClauses() {
    // Keys go first, since items can name the window that a key makes.
    std::vector<const ast::Expr*> keys_naming_items;
    for (const ast::ExprPtr& key : select_.group_by.value_or(ast::Exprs())) {
      const auto* column = std::get_if<ast::Column>(&key->node);
      if (!select_.output_keys &&
          (PositionIn(*key) || (column != nullptr && !scope_.Find(*column, settings_)))) {
        keys_naming_items.push_back(key.get());
      } else {
        keys_.append_range(resolver_.ResolveItem(*key));
      }
    }
    if (select_.output_keys) items_ = keys_;
    if (!select_.grouping_sets.empty()) ResolveGroupingSets();

    resolver_.has_generator = false;
    resolver_.calls = &aggregate_.calls;
    resolver_.overs = &overs_;
    resolver_.subqueries = &subqueries_;
    CheckColumnCount(select_.items.size(), "A select list");
    for (const ast::ExprPtr& item : select_.items) {
      const std::vector<Resolved> resolved = resolver_.ResolveItem(*item);
      items_.append_range(resolved);
      CheckColumnCount(items_.size(), "A select list");
      if (std::holds_alternative<ast::Alias>(item->node)) resolver_.aliases.append_range(resolved);
    }
    for (const ast::Expr* key : keys_naming_items) {
      const auto position = PositionIn(*key);
      keys_.push_back(position ? ItemAt(*position, "GROUP") : resolver_.Resolve(*key));
      if (UsesCall(*keys_.back().expr)) {
        FailAnalysis(position ? "GROUP_BY_POS_AGGREGATE" : "GROUP_BY_AGGREGATE",
                     "GROUP BY cannot use \"{}\", which is an aggregate.", keys_.back().text);
      }
    }
    if (select_.group_by_all) {
      std::ranges::copy_if(items_, std::back_inserter(keys_),
                           [&](const Resolved& item) { return !UsesCall(*item.expr); });
    }

    resolver_.aliases = items_;
    resolver_.prefer_aliases = true;
    if (select_.having) {
      having_ = resolver_.ResolveCondition(*select_.having, "DATATYPE_MISMATCH.FILTER_NOT_BOOLEAN");
    }
    for (const ast::SortKey& key : select_.order_by) {
      const auto position = PositionIn(*key.value);
      order_.push_back(
          position ? SortKey{ItemAt(*position, "ORDER").expr, key.descending, key.nulls_first}
                   : resolver_.ResolveSortKey(key));
    }
  }

  // Each row is repeated for each set, with the set's number as a further key.
  void ResolveGroupingSets() {
    ast::Exprs numbers;
    for (const ast::Exprs& set : select_.grouping_sets) {
      numbers.push_back(
          ast::MakeExpr(ast::Literal{IntegerConstant(std::ssize(sets_), arrow::int32())}));
      sets_.emplace_back();
      for (const ast::ExprPtr& key : set) sets_.back().push_back(resolver_.Resolve(*key).expr);
    }
    set_number_ = Resolved::Of(
        resolver_.ResolveGenerator({"explode", {ast::MakeCallOf("array", numbers)}}, false, {})[0]);
    resolver_.grouping_id = [this](const std::vector<Resolved>& given) {
      std::vector<ExprPtr> keys;
      for (const Resolved& key : given.empty() ? keys_ : given) {
        if (!Has(Each(keys_, &Resolved::expr), *key.expr))
          FailAnalysis("GROUPING_COLUMN_MISMATCH", "\"{}\" is not a grouping key.", key.text);
        if (!Has(keys, *key.expr)) keys.push_back(key.expr);
      }
      return LeftOut(keys);
    };
  }

  static bool Has(const std::vector<ExprPtr>& exprs, const Expr& wanted) {
    return std::ranges::any_of(exprs, [&](const ExprPtr& expr) { return SameExpr(*expr, wanted); });
  }

  // A bit for each key, set if the row's grouping set lacks it.
  ExprPtr LeftOut(const std::vector<ExprPtr>& keys) const {
    std::vector<ExprPtr> by_set;
    for (const auto& set : sets_) {
      uint64_t bits = 0;
      for (const ExprPtr& key : keys) bits = (bits << 1) | (Has(set, *key) ? 0 : 1);
      by_set.push_back(MakeLiteral(IntegerConstant(static_cast<int64_t>(bits), arrow::int64())));
    }
    return MakeCall("get", {MakeCall("array", by_set, settings_), set_number_->expr}, settings_);
  }

  static std::optional<int64_t> PositionIn(const ast::Expr& key) {
    const auto* literal = std::get_if<ast::Literal>(&key.node);
    if (literal == nullptr || literal->value->type_id() != arrow::Type::INT32) return std::nullopt;
    return IntegerAt(*literal->value, 0);
  }

  const Resolved& ItemAt(int64_t position, std::string_view clause) const {
    if (position < 1 || position > items_.size()) {
      FailAnalysis(fmt::format("{}_BY_POS_OUT_OF_RANGE", clause),
                   "{} BY position {} is not in the select list, which has {} items.", clause,
                   position, items_.size());
    }
    return items_[position - 1];
  }

  bool UsesCall(const Expr& expr) const {
    bool uses = false;
    ForEachColumn(expr, [&](ColumnId id) {
      for (const AggregateCall& call : aggregate_.calls) uses = uses || call.column.id == id;
    });
    return uses;
  }

  void PlanAggregate() {
    if (resolver_.has_generator) Refuse("a generator and an aggregation in one select list");
    for (const Resolved& key : keys_) {
      RequireGroupable(*key.expr);
      if (KeyFor(*key.expr) != nullptr) continue;
      Column& column = aggregate_.keys.emplace_back(key.AsColumn(), key.expr).column;
      if (set_number_) column = {NewColumnId(), column.name, column.type};
    }
    if (set_number_) aggregate_.keys.push_back({set_number_->AsColumn(), set_number_->expr});
    for (Resolved& item : items_) item.expr = OverGroups(item.expr);
    if (having_) having_ = OverGroups(having_);
    for (SortKey& key : order_) key.expr = OverGroups(key.expr);
    for (Over& over : overs_) {
      Node::Operation operation = over;
      ForEachExpr(operation, [&](ExprPtr& expr) { expr = OverGroups(expr); });
      over = std::get<Over>(operation);
      if (over.closes_at) over.closes_at->id = OverGroups(over.closes_at->Ref())->column;
    }
    for (Subquery& subquery : subqueries_) {
      for (ExprPtr& value : subquery.values) value = OverGroups(value);
    }
    for (size_t i = 0; set_number_ && i + 1 < aggregate_.keys.size(); ++i) {
      ExprPtr& key = aggregate_.keys[i].expr;
      key = MakeCall(
          "when",
          {MakeCall("not", {MakeCast(LeftOut({key}), arrow::boolean(), settings_)}, settings_),
           key},
          settings_);
    }
    for (size_t i = 0; i < aggregate_.calls.size(); ++i) {
      if (resolver_.distinct_calls[i]) MarkDistinct(aggregate_.calls[i]);
    }
    scope_.Apply(aggregate_);
    scope_.columns = Scope(nullptr, NewColumns(aggregate_)).columns;
    scope_.hidden = nullptr;
  }

  const Column* KeyFor(const Expr& expr) const {
    const auto key = std::ranges::find_if(aggregate_.keys, [&](const Computed& candidate) {
      return candidate.expr.get() == &expr || SameExpr(*candidate.expr, expr);
    });
    return key == aggregate_.keys.end() ? nullptr : &key->column;
  }

  bool ComesAfterGroups(ColumnId id) const {
    if (std::ranges::any_of(overs_, [&](const Over& over) { return over.call.column.id == id; }))
      return true;
    if (std::ranges::any_of(subqueries_,
                            [&](const Subquery& subquery) { return subquery.result.id == id; }))
      return true;
    return std::ranges::any_of(scope_.surroundings->outer_scopes, [&](const Scope* outer) {
      return std::ranges::contains(outer->columns, id, &Column::id);
    });
  }

  // The expression, reading the aggregate's output.
  ExprPtr OverGroups(const ExprPtr& expr) const {
    return Rewrite(expr, [&](const ExprPtr& part) -> ExprPtr {
      if (const Column* key = KeyFor(*part)) return key->Ref();
      if (part->kind == Expr::Kind::kColumn && !UsesCall(*part) &&
          !ComesAfterGroups(part->column)) {
        FailAnalysis(keys_.empty() ? "MISSING_GROUP_BY" : "MISSING_AGGREGATION",
                     "The column {} is neither in GROUP BY nor inside an aggregate function.",
                     Quoted({part->name}));
      }
      return nullptr;
    });
  }

  // f(DISTINCT x) is f(x) over the rows that are the first of their group with that x.
  void MarkDistinct(AggregateCall& call) {
    // A mark that may be null is wanted only where the last key, which is the filter, is true.
    Deduplicate dedup{
        .mark = Column{NewColumnId(), "is_first", arrow::boolean(), call.filter != nullptr}};
    for (const Computed& key : aggregate_.keys) {
      if (key.column.is_session) return CountDistinctInSession(call);
      dedup.keys.push_back(key.expr);
      if (key.column.delay_micros && !dedup.time) {
        dedup.time = scope_.Compute(key.expr, key.column.name);
        dedup.expiry = Deduplicate::Expiry::kAtTime;
      }
    }
    dedup.keys.append_range(call.args);
    if (call.filter) dedup.keys.push_back(call.filter);
    for (const ExprPtr& key : dedup.keys) RequireGroupable(*key);
    const ExprPtr first = dedup.mark->Ref();
    call.filter = call.filter ? MakeCall("and", {first, call.filter}, settings_) : first;
    scope_.Apply(std::move(dedup));
  }

  // Sessions merge, so each carries its own set of values.
  void CountDistinctInSession(AggregateCall& call) const {
    if (call.name != "count")
      Refuse(fmt::format("{}(DISTINCT ...) in a session window", call.name));
    AggregateSignature signature{.name = "count_distinct", .settings = settings_};
    for (const ExprPtr& arg : call.args) signature.types.push_back(arg->type);
    call.name = signature.name;
    call.accumulator = MakeAccumulator(signature);
  }

  // SQL's DISTINCT is an aggregation, which matters on a stream.
  void PlanDistinct() {
    Aggregate distinct;
    for (const NamedColumn& column : scope_.columns) {
      RequireGroupable(*column.Ref());
      if (std::ranges::none_of(distinct.keys,
                               [&](auto& key) { return key.column.id == column.id; })) {
        distinct.keys.push_back({column, column.Ref()});
      }
    }
    scope_.Apply(std::move(distinct));
    scope_.hidden = nullptr;
  }

  void PlanSort() {
    for (SortKey& key : order_) {
      key.expr = Rewrite(key.expr, [&](const ExprPtr& part) -> ExprPtr {
        for (size_t i = 0; i < items_.size(); ++i) {
          if (items_[i].expr == part || SameExpr(*items_[i].expr, *part)) {
            return scope_.columns[i].Ref();
          }
        }
        if (select_.distinct && part->kind == Expr::Kind::kColumn) {
          scope_.FailUnresolved({part->name});
        }
        return nullptr;
      });
    }
    scope_.Apply(Sort{order_});
  }

  const ast::Select& select_;
  Scope scope_;
  const Settings& settings_;
  Resolver resolver_{scope_, settings_};
  std::vector<Resolved> keys_;
  std::vector<Resolved> items_;
  ExprPtr having_;
  std::vector<SortKey> order_;
  std::vector<Over> overs_;
  std::vector<Subquery> subqueries_;
  std::vector<std::vector<ExprPtr>> sets_;
  std::optional<Resolved> set_number_;
  Aggregate aggregate_;
};

}  // namespace

Scope AnalyzeSelect(const ast::Select& select, Scope input, const Settings& settings) {
  return SelectPlanner(select, std::move(input), settings).Plan();
}

void Project(Scope& scope, const std::vector<Resolved>& items) {
  Extend extend;
  NamedColumns selected;
  for (const Resolved& item : items) {
    NamedColumn& column = selected.emplace_back(item.AsColumn());
    if (item.expr->kind == Expr::Kind::kColumn && item.column) {
      column.id = item.expr->column;
      column.nullable |= item.expr->nullable;
    } else {
      extend.columns.push_back({column, item.expr});
    }
  }
  if (!extend.columns.empty()) scope.Apply(std::move(extend));
  scope.Select(std::move(selected));
}

}  // namespace tailrace::plan
