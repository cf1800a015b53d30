#pragma once

// The three loops that every function with a lambda is made of.

#include "expr/lambdas.h"

namespace tailrace {

// The body's value for each element. The lambda takes the element and its position.
ExprPtr MakeTransform(const ExprPtr& array, const Lambda& lambda);
// The lambda takes the value so far and the next element.
ExprPtr MakeFold(const ExprPtr& array, const ExprPtr& initial, const Lambda& lambda);
// The lambda takes two elements, and gives an int.
ExprPtr MakeSortBy(const ExprPtr& array, const Lambda& lambda);

}  // namespace tailrace
