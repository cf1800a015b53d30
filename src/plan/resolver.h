#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/subqueries.h"

namespace tailrace::plan {

struct Resolved {
  ExprPtr expr;
  std::string name;  // As a result column.
  std::string text;  // Inside another expression's name.
  // Set if it is a plain column, which then keeps its identity.
  std::optional<NamedColumn> column;
  // What an alias keeps of its column.
  std::optional<int64_t> delay_micros;
  bool is_session = false;
  std::string metadata;

  static Resolved Of(const NamedColumn& column);
  // The plain column, or else a new one for the value.
  NamedColumn AsColumn() const;
};

// Turns unresolved expressions into typed ones over a scope. Time windows and generators add nodes
// to the scope's plan; aggregate and OVER calls are collected for the caller to plan.
class Resolver {
 public:
  Resolver(Scope& scope, const Settings& settings) : scope_(scope), settings_(settings) {}

  Resolved Resolve(const ast::Expr& expr);
  // An item of a select list, where `*` and generators give several columns.
  std::vector<Resolved> ResolveItem(const ast::Expr& expr);
  ExprPtr ResolveCondition(const ast::Expr& expr, std::string_view mismatch_condition);
  SortKey ResolveSortKey(const ast::SortKey& key);
  // Adds a Generate node and returns its columns.
  NamedColumns ResolveGenerator(const ast::Call& call, bool outer,
                                const std::vector<std::string>& names);

  // Where aggregate and OVER calls go. They are refused while these are null.
  std::vector<AggregateCall>* calls = nullptr;
  std::vector<bool> distinct_calls;
  std::vector<Over>* overs = nullptr;
  // Where the subqueries outside aggregates go. While it is null they join the scope at once.
  std::vector<Subquery>* subqueries = nullptr;
  // With grouping sets: the bits that say which of these keys a row's set leaves out.
  std::function<ExprPtr(const std::vector<Resolved>& keys)> grouping_id;
  // Earlier items of the select list, which names may refer to.
  std::vector<Resolved> aliases;
  bool prefer_aliases = false;
  bool with_dropped = false;
  bool has_generator = false;

 private:
  Resolved ResolveNode(const ast::Literal& literal);
  Resolved ResolveNode(const ast::Column& column);
  Resolved ResolveNode(const ast::Star& star);
  Resolved ResolveNode(const ast::Call& call);
  Resolved ResolveNode(const ast::Cast& cast);
  Resolved ResolveNode(const ast::Alias& alias);
  Resolved ResolveNode(const ast::Extract& extract);
  Resolved ResolveNode(const ast::Over& over);
  Resolved ResolveNode(const ast::Picked& picked);
  Resolved ResolveNode(const ast::UserCall& call);
  Resolved ResolveNode(const ast::Lambda& lambda);
  Resolved ResolveNode(const ast::Subquery& subquery);
  Resolved ResolveNode(const ast::PivotCell& cell);

  std::vector<Resolved> ResolveArgs(const ast::Exprs& args);
  std::optional<Resolved> FindOuter(const ast::Column& column) const;
  std::vector<Resolved> ExpandStar(const ast::Star& star);
  Resolved ExtractFields(Resolved value, const ast::Name& fields) const;
  // The calls that need more than their arguments' values. Nullopt for any other.
  std::optional<Resolved> ResolveSpecial(const ast::Call& call);
  Resolved ResolveStruct(const ast::Call& call);
  Resolved ResolveZip(const ast::Call& call);
  Resolved ResolveGrouping(const ast::Call& call);
  Resolved ResolveWithLambdas(const ast::Call& call);
  std::optional<Resolved> ResolveCollated(const ast::Call& call);
  std::optional<ast::UserCall> FindRegistered(const ast::Call& call) const;
  Resolved ResolveUserCall(const ast::UserCall& call,
                           const std::shared_ptr<const ast::WindowSpec>& window);
  Resolved ResolveAggregate(const ast::Call& call);
  AggregateCall BindAggregate(const ast::Call& call);
  std::string ResolveOverFunction(const ast::Call& call, Over& over);
  std::string ResolveFrame(const ast::WindowSpec& window, Over& over);
  Resolved ResolveTimeWindow(const ast::Call& call);

  Scope& scope_;
  const Settings& settings_;
  std::optional<TimeWindow> window_;
  bool inside_aggregate_ = false;
  ExprPtr pivot_condition_;
  // The parameters of the lambdas being resolved, innermost last.
  std::vector<Resolved> parameters_;
};

inline Resolved Unnamed(ExprPtr expr, const std::string& text) {
  return {std::move(expr), text, text};
}

template <typename T>
std::vector<T> Each(const std::vector<Resolved>& list, T Resolved::* member) {
  std::vector<T> values;
  for (const Resolved& item : list) values.push_back(item.*member);
  return values;
}

// Every function that a query can call, sorted.
std::vector<std::string_view> FunctionNames();

bool IsGenerator(std::string_view name);
// The value of an expression that must be constant. `what` names it in the error.
ArrayPtr ResolveConstant(const ast::Expr& expr, const TypePtr& type, std::string_view what,
                         const Settings& settings);
// A constant string or interval, in microseconds. A month counts as 31 days, if allowed.
int64_t SpanMicros(const ExprPtr& span, std::string_view what, bool allow_months);
void RequireGroupable(const Expr& key);

}  // namespace tailrace::plan
