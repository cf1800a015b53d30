#pragma once

// Subqueries become joins: what ties one to the outer query is lifted out into the join's
// condition.

#include "plan/scope.h"

namespace tailrace::plan {

// An analysed subquery inside an expression, which reads its value from `result`.
struct Subquery {
  Subquery(ast::Subquery::Kind kind, Scope inner, std::vector<ExprPtr> values);

  // Adds the result to the scope's plan.
  void Attach(Scope& scope, const Settings& settings) const;

  ast::Subquery::Kind kind;
  Scope inner;
  std::vector<ExprPtr> values;
  Column result;
};

// The plan of a lateral join. It changes the identities of the right side's columns.
NodePtr PlanLateralJoin(const NodePtr& left, Scope& right, JoinType type,
                        const std::vector<ExprPtr>& conditions, const Settings& settings);

}  // namespace tailrace::plan
