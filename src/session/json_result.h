#pragma once

#include <span>
#include <string_view>

#include "plan/ast.h"

namespace tailrace {

// A command's result, with these columns, from one JSON object for each row.
ast::RelationPtr JsonResult(std::string_view columns, std::span<const Json> rows);

}  // namespace tailrace
