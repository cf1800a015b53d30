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
  std::optional<Fields> schema;
  std::string format;  // Empty for the default.
  Options options;
  std::vector<std::string> partition_by;
  std::string location;
  ast::RelationPtr query;  // CREATE TABLE ... AS
};
struct CreateTempView {
  std::string name;
  bool replace = false;
  ast::RelationPtr query;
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

using Statement = std::variant<Query, Explain, CreateTable, CreateTempView, CreateDatabase, Drop,
                               Insert, Use, ShowTables, ShowDatabases, Describe, Refresh, Set>;

}  // namespace tailrace::sql
