// Functions that are spelled out in terms of others while planning.
#pragma once

#include <span>

#include "expr/expr.h"

namespace tailrace {

struct Shorthand {
  std::string_view name;
  int least_args;
  int most_args;
  // May return null to leave the call to the registry's function of the same name.
  ExprPtr (*expand)(const std::vector<ExprPtr>& args, const Settings& settings);
};

std::span<const Shorthand> Shorthands();

}  // namespace tailrace
