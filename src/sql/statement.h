#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "plan/ast.h"

namespace tailrace::sql {

struct Query {
  ast::RelationPtr relation;
};
struct Explain {
  ast::RelationPtr relation;
};
struct CreateTable {
  ast::Name name;
  bool if_not_exists = false;
  bool replace = false;
  std::optional<Fields> schema;
  std::string format;  // Empty for the default.
  Options options;
  std::vector<std::string> partition_by;
  Options properties;
  std::string location;
  ast::RelationPtr query;  // CREATE TABLE ... AS
};
struct CreateView {
  enum class Kind : uint8_t { kStored, kTemporary, kGlobal } kind;
  ast::Name name;
  bool replace = false;
  bool if_not_exists = false;
  ast::RelationPtr query;
  std::string text;  // Of the query.
};
struct CreateDatabase {
  ast::Name name;
  bool if_not_exists = false;
};
struct Drop {
  enum class Kind : uint8_t { kTable, kView, kDatabase } kind;
  ast::Name name;
  bool if_exists = false;
  bool cascade = false;
};
struct Insert {
  ast::Name table;
  bool overwrite = false;
  ast::RelationPtr query;
  bool by_name = false;  // Columns that the query lacks are then null.
};
// MERGE, UPDATE and DELETE. The changes' target is still to be filled in.
struct ChangeRows {
  ast::Name table;
  std::string alias;
  ast::Changes changes;
};
struct Optimize {
  ast::Name table;
  ast::ExprPtr condition;
};
struct Vacuum {
  ast::Name table;
  ast::ExprPtr hours;
  bool dry_run = false;
};
struct AlterTable {
  ast::Name table;
  Options properties;
  Fields added_columns;
};
struct ShowProperties {
  ast::Name table;
};
struct DescribeHistory {
  ast::Name table;
  ast::ExprPtr limit;
};
struct DescribeDetail {
  ast::Name table;
};
struct Use {
  ast::Name database;
};
struct ShowTables {
  ast::Name database;  // Empty for the current one.
};
struct ShowDatabases {};
struct Describe {
  ast::RelationPtr relation;
};
struct Refresh {
  ast::Name table;
};
// SET key = value, SET key, SET, and RESET key.
struct Set {
  std::string key;
  std::optional<std::string> value;
  bool reset = false;
};

using Statement =
    std::variant<Query, Explain, CreateTable, CreateView, CreateDatabase, Drop, Insert, ChangeRows,
                 Optimize, Vacuum, AlterTable, ShowProperties, DescribeHistory, DescribeDetail, Use,
                 ShowTables, ShowDatabases, Describe, Refresh, Set>;

}  // namespace tailrace::sql
