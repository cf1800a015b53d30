// Statements that change or describe a Delta table. Each returns its result.
#pragma once

#include <atomic>

#include "session/session.h"
#include "sql/statement.h"

namespace tailrace {

class TableCommands {
 public:
  TableCommands(Session& session, const std::atomic<bool>& cancelled)
      : session_(session), names_(session.names()), cancelled_(cancelled) {}

  ast::RelationPtr operator()(const sql::ChangeRows& change) const;
  ast::RelationPtr operator()(const sql::Optimize& optimize) const;
  ast::RelationPtr operator()(const sql::Vacuum& vacuum) const;
  ast::RelationPtr operator()(const sql::AlterTable& alter) const;
  ast::RelationPtr operator()(const sql::ShowProperties& show) const;
  ast::RelationPtr operator()(const sql::DescribeHistory& describe) const;
  ast::RelationPtr operator()(const sql::DescribeDetail& describe) const;

 private:
  Session& session_;
  const Names names_;
  const std::atomic<bool>& cancelled_;
};

}  // namespace tailrace
