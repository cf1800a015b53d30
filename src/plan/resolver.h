#pragma once

#include <optional>
#include <string>
#include <vector>

#include "plan/scope.h"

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

  static Resolved Of(const NamedColumn& column);
  // The plain column, or else a new one for the value.
  NamedColumn AsColumn() const;
};

// Turns unresolved expressions into typed ones over a scope. Time windows and generators add nodes
// to the scope's plan; aggregate and ranking calls are collected for the caller to plan.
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

  // Where aggregate and ranking calls go. They are refused while these are null.
  std::vector<AggregateCall>* calls = nullptr;
  std::vector<bool> distinct_calls;
  std::vector<Rank>* ranks = nullptr;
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

  std::vector<Resolved> ResolveArgs(const ast::Call& call);
  std::vector<Resolved> ExpandStar(const ast::Star& star);
  Resolved ExtractFields(Resolved value, const ast::Name& fields) const;
  Resolved ResolveStruct(const ast::Call& call);
  Resolved ResolveAggregate(const ast::Call& call);
  Resolved ResolveTimeWindow(const ast::Call& call);

  Scope& scope_;
  const Settings& settings_;
  std::optional<TimeWindow> window_;
  bool inside_aggregate_ = false;
};

bool IsGenerator(std::string_view name);
// The value of an expression that must be constant. `what` names it in the error.
ArrayPtr ResolveConstant(const ast::Expr& expr, const TypePtr& type, std::string_view what,
                         const Settings& settings);
// A constant string or interval, in microseconds. A month counts as 31 days, if allowed.
int64_t SpanMicros(const ExprPtr& span, std::string_view what, bool allow_months);
void RequireGroupable(const Expr& key);

}  // namespace tailrace::plan
