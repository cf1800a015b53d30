#pragma once

#include <optional>

#include "operators/operator.h"
#include "plan/logical.h"

namespace tailrace {

// If the filter lets through only the first few rows by a row_number on a stream just below it, how
// many.
std::optional<int> RowsWantedBy(const plan::Node& filter);

// That row_number, which keeps only so many rows for each partition until its window closes.
OperatorPtr MakeTopRows(const plan::Node& node, int most);

}  // namespace tailrace
