#pragma once

// The functions that take functions.

#include <functional>
#include <string_view>
#include <vector>

#include "expr/expr.h"

namespace tailrace {

struct Lambda {
  size_t arity;
  // Its body, with these expressions in the places of its parameters.
  std::function<ExprPtr(const std::vector<ExprPtr>& parameters)> apply;
};

// `args` are the arguments before the lambdas. Fails if the function takes no such lambdas.
ExprPtr MakeLambdaCall(std::string_view name, const std::vector<ExprPtr>& args,
                       const std::vector<Lambda>& lambdas, const Settings& settings);
std::vector<std::string_view> LambdaFunctionNames();

}  // namespace tailrace
