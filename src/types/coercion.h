#pragma once

#include <span>

#include "types/types.h"

namespace tailrace {

// The type that Spark widens these to in UNION, CASE, coalesce and VALUES, or null if none.
TypePtr CommonType(std::span<const TypePtr> types, bool ansi);

}  // namespace tailrace
