#pragma once

// Relations that are spelled out in terms of others, once their inputs' columns are known.

#include "plan/ast.h"

namespace tailrace::plan {

// INTERSECT or EXCEPT.
ast::RelationPtr CompareSets(ast::RelationPtr left, ast::RelationPtr right, bool intersects,
                             bool keeps_repeats);

struct PivotSpec {
  std::optional<ast::Exprs> group_by;  // Absent for all the columns that nothing else here reads.
  ast::ExprPtr column;
  ast::Exprs values;  // With none, a query finds them.
  ast::Exprs aggregates;
};
ast::RelationPtr Pivot(ast::RelationPtr input, PivotSpec spec);

struct UnpivotSpec {
  // Each, if absent, is the columns that the other leaves.
  std::optional<ast::Exprs> ids;
  std::optional<ast::Exprs> values;
  std::string name_column;
  std::string value_column;
  bool keeps_nulls = true;
};
ast::RelationPtr Unpivot(ast::RelationPtr input, UnpivotSpec spec);

// DataFrame.na. No names means all columns. A fill has one value, or one for each name.
ast::RelationPtr FillNulls(ast::RelationPtr input, std::vector<std::string> names,
                           ast::Exprs values);
ast::RelationPtr DropNulls(ast::RelationPtr input, std::vector<std::string> names,
                           std::optional<int> least_present);
ast::RelationPtr ReplaceValues(ast::RelationPtr input, std::vector<std::string> names,
                               std::vector<std::pair<ast::ExprPtr, ast::ExprPtr>> replacements);

// describe and summary: a row for each statistic, such as "mean" or "75%".
ast::RelationPtr Summarize(ast::RelationPtr input, std::vector<std::string> names,
                           std::vector<std::string> statistics);
// DataFrame.to
ast::RelationPtr ToSchema(ast::RelationPtr input, Fields fields);

// The sets of keys that ROLLUP and CUBE stand for. Each item is one key, or several that go
// together.
std::vector<ast::Exprs> RollupSets(const std::vector<ast::Exprs>& items);
std::vector<ast::Exprs> CubeSets(const std::vector<ast::Exprs>& items);
inline constexpr size_t kMaxGroupingSets = 4096;

}  // namespace tailrace::plan
