#pragma once

#include "plan/catalog.h"
#include "plan/logical.h"

namespace tailrace::plan {

// Looks up every name and checks every type, failing with Spark's error classes.
Query Analyze(const ast::Relation& relation, const Catalog& catalog, const Settings& settings);

}  // namespace tailrace::plan
