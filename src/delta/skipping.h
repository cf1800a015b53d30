// What files' statistics say about their rows.
#pragma once

#include <vector>

#include "delta/commit.h"
#include "expr/expr.h"

namespace tailrace::delta {

// One row for each file, null where nothing is known.
struct Bounds {
  ArrayPtr min;
  ArrayPtr max;
  ArrayPtr nulls;
  ArrayPtr rows;
};
// `stored` is a top-level column as the files name it.
Bounds BoundsOf(const std::vector<FilePtr>& files, const FieldPtr& stored);

// For each file, whether no row in it can meet all the filters. `columns` gives the stored field of
// each column that the filters may name.
std::vector<bool> SkipByStatistics(const std::vector<FilePtr>& files,
                                   const std::vector<ExprPtr>& filters,
                                   const std::map<ColumnId, FieldPtr>& columns);

}  // namespace tailrace::delta
