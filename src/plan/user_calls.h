#pragma once

// Where users' functions enter a plan.

#include "plan/logical.h"

namespace tailrace::plan {

// `args` are the call's arguments, resolved.
ExprPtr MakeUserCall(const ast::UserCall& call, std::vector<ExprPtr> args,
                     const Settings& settings);

// A relation with what it is grouped by.
struct Grouped {
  ast::RelationPtr input;
  ast::Exprs keys;
};

// mapInPandas, applyInPandas and the stateful functions. The node lacks its inputs and columns.
// `time_column` names the result's event time, if it has one.
ast::RelationPtr ApplyFunction(Apply node, const std::vector<Grouped>& inputs,
                               const std::string& time_column = "");
// The function gets the two sides' rows as two struct columns, one of which is null in each row.
ast::RelationPtr ApplyToCogroups(Apply node, const Grouped& left, const Grouped& right);

}  // namespace tailrace::plan
