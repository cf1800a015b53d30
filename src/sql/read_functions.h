#pragma once

#include "sql/tokens.h"

namespace tailrace::sql {

// read_files(...) or read_kafka(...), or null if neither follows.
ast::RelationPtr AcceptReadFunction(Tokens& tokens, bool streaming);

}  // namespace tailrace::sql
