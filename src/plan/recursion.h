#pragma once

#include "plan/scope.h"

namespace tailrace::plan {

// WITH RECURSIVE. `analyze_step` analyses the part after UNION ALL, in which the table's name
// stands for the source that it is given. Returns `anchor`'s rows and then those of each step,
// until a step gives none; or null if the step never reads that source.
SourcePtr MakeRecursiveSource(const Scope& anchor,
                              const std::function<Scope(const SourcePtr&)>& analyze_step,
                              const Settings& settings);

}  // namespace tailrace::plan
