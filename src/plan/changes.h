#pragma once

#include <optional>

#include "plan/scope.h"

namespace tailrace::plan {

// The columns are as ast::Changes says.
Scope AnalyzeChanges(const ast::Changes& changes, Scope target, std::optional<Scope> source,
                     const Settings& settings);

}  // namespace tailrace::plan
