// The columns of a pipeline's table.
#pragma once

#include "pipelines/graph.h"

namespace tailrace::pipelines {

// The declared columns, or else `stored` with those that the flows add. Fails if a flow's values
// could change on their way into a column that was not declared. `stored` may be empty.
Fields TableFields(const Output& table, const Fields& stored, const std::vector<Fields>& flows);

// The table's partition columns, spelled as in `fields`.
std::vector<std::string> PartitionColumns(const Output& table, const Fields& fields);

}  // namespace tailrace::pipelines
