#pragma once

#include "plan/resolver.h"

namespace tailrace::plan {

// Plans a select list with its GROUP BY, HAVING, DISTINCT and ORDER BY.
Scope AnalyzeSelect(const ast::Select& select, Scope input, const Settings& settings);

// Makes the items the scope's visible columns.
void Project(Scope& scope, const std::vector<Resolved>& items);

}  // namespace tailrace::plan
