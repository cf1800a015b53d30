#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "runtime/batch_query.h"
#include "session/conf.h"
#include "session/names.h"
#include "session/query_manager.h"

namespace tailrace {

// One user's conf, temporary views and queries. Thread-safe.
class Session {
 public:
  explicit Session(Engine& engine) : engine_(engine), conf_(engine.conf()), queries_(engine) {}

  Engine& engine() { return engine_; }
  Conf& conf() { return conf_; }
  QueryManager& queries() { return queries_; }
  Names names() const;

  plan::Query Analyze(const ast::Relation& relation) const;
  std::string Explain(const ast::Relation& relation) const;
  BatchResult Run(const ast::Relation& relation, const std::atomic<bool>& cancelled);

  // The view keeps the meaning that other views' names have now, as a DataFrame's does in Spark.
  // With `late_binding`, as for a view defined in SQL, they are looked up at each use.
  void CreateView(const std::string& name, ast::RelationPtr relation, bool replace,
                  bool late_binding = false);
  void CreateGlobalView(const std::string& name, ast::RelationPtr relation, bool replace);
  // A temporary view, or a global one.
  bool DropView(const ast::Name& name);
  void RegisterFunction(const UserFunctionPtr& function);
  // Takes on another session's functions and views, except where it has a view of its own.
  void Inherit(const Session& other);

  // Rows that a client refers to by an id. A null source forgets them.
  void Keep(const std::string& id, SourcePtr rows);
  SourcePtr Kept(const std::string& id) const;
  void UseDatabase(const ast::Name& name);

 private:
  plan::Definition Bind(ast::RelationPtr relation) const;

  Engine& engine_;
  Conf conf_;
  mutable std::mutex mutex_;
  std::string database_ = Warehouse::kDefaultDatabase;
  Names::Views views_;
  Names::Views inherited_views_;
  decltype(plan::Environment::functions) functions_;
  std::map<std::string, SourcePtr> kept_;
  QueryManager queries_;
};

// A small result: each row is one constant for each field.
ast::RelationPtr ResultTable(Fields fields, const std::vector<std::vector<ArrayPtr>>& rows);

}  // namespace tailrace
