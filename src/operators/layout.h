#pragma once

#include <vector>

#include "operators/rejects.h"
#include "plan/logical.h"

namespace tailrace {

// Where each of the wanted columns is among those given. All must be there.
std::vector<int> PositionsOf(const plan::Columns& wanted, const plan::Columns& given);
int PositionOf(ColumnId wanted, const plan::Columns& given);

// The columns of a node's one input, followed by those that the node makes.
plan::Columns InputThenNewColumns(const plan::Node& node);

RowOrigin OriginOf(const plan::Node& node, int input);

}  // namespace tailrace
