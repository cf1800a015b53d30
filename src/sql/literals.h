#pragma once

#include "base/settings.h"
#include "sql/tokens.h"

namespace tailrace::sql {

// Takes the literal that comes next, or returns null if none does.
ArrayPtr AcceptLiteral(Tokens& tokens, const Settings& settings);

}  // namespace tailrace::sql
