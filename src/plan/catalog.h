#pragma once

#include <functional>
#include <map>
#include <memory>

#include "plan/logical.h"

namespace tailrace::plan {

class Catalog;

// What a table's or view's name stands for.
struct Definition {
  ast::RelationPtr relation;
  // Where the names inside it are looked up, if not in the catalog that was asked.
  std::shared_ptr<const Catalog> catalog;
};

// The parts of a session that are the same inside every view.
struct Environment {
  std::string database;
  std::map<std::string, UserFunctionPtr, Options::KeyOrder> functions;
  // For the queries whose plan depends on data: pivot's values, and recursion.
  std::function<std::vector<Chunk>(const Query&)> run;
};

// What the analyser needs from a session.
class Catalog {
 public:
  virtual ~Catalog() = default;
  // Fails with TABLE_OR_VIEW_NOT_FOUND.
  virtual Definition Find(const ast::Table& table) const = 0;
  virtual SourcePtr Open(const ReadSpec& spec) const = 0;
  virtual const Environment& environment() const = 0;
};

}  // namespace tailrace::plan
