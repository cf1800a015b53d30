#pragma once

#include "expr/expr.h"

namespace tailrace {

// SameExpr, on the assumption that the arguments are the same.
bool SameNode(const Expr& a, const Expr& b);

}  // namespace tailrace
