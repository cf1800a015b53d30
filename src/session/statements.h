#pragma once

#include <atomic>

#include "session/session.h"
#include "sql/statement.h"

namespace tailrace {

// Carries out a statement and returns its result. A query is returned as it is, not yet run.
ast::RelationPtr Execute(Session& session, const sql::Statement& statement,
                         const std::atomic<bool>& cancelled);

}  // namespace tailrace
