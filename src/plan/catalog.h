#pragma once

#include <memory>

#include "plan/ast.h"

namespace tailrace::plan {

class Catalog;

// What a table's or view's name stands for.
struct Definition {
  ast::RelationPtr relation;
  // Where the names inside it are looked up, if not in the catalog that was asked.
  std::shared_ptr<const Catalog> catalog;
};

// What the analyser needs from a session.
class Catalog {
 public:
  virtual ~Catalog() = default;
  // Fails with TABLE_OR_VIEW_NOT_FOUND.
  virtual Definition Find(const ast::Table& table) const = 0;
  virtual SourcePtr Open(const ReadSpec& spec) const = 0;
};

}  // namespace tailrace::plan
