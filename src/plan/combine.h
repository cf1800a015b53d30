// Analysis of the relations with two inputs.
#pragma once

#include "plan/scope.h"

namespace tailrace::plan {

Scope AnalyzeJoin(const ast::Join& join, Scope left, Scope right, const Settings& settings);
Scope AnalyzeUnion(const ast::Union& united, Scope left, Scope right, const Settings& settings);

// The type that all of these widen to. Fails with `condition` if there is none.
TypePtr RequireCommonType(const std::vector<TypePtr>& types, std::string_view condition,
                          std::string_view column, const Settings& settings);

}  // namespace tailrace::plan
