#pragma once

#include <optional>

#include "sql/query_parser.h"

namespace tailrace::sql {

// MERGE, UPDATE, DELETE, TRUNCATE, OPTIMIZE, VACUUM, ALTER TABLE, and what describes a table's log.
std::optional<Statement> AcceptTableCommand(Tokens& tokens, QueryParser& queries);

// "('key' = 'value', ...)"
Options ParseProperties(Tokens& tokens);

}  // namespace tailrace::sql
