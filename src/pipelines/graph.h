#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "pipelines/expectations.h"
#include "pipelines/problems.h"
#include "session/session.h"

namespace tailrace::pipelines {

using Kind = sql::Dataset::Kind;

struct Output : sql::Dataset {
  TableName table;  // The database is empty for a temporary view or a sink.
  Origin origin;
  std::string text;  // The statement of a stored view.

  bool IsTable() const { return kind == Kind::kStreamingTable || kind == Kind::kMaterializedView; }
  bool IsView() const { return kind == Kind::kTemporaryView || kind == Kind::kView; }
  std::string Key() const;
  const char* KindName() const;
};

struct Flow {
  ast::Name name;
  ast::Name target;
  ast::RelationPtr query;
  std::string definition;  // Differs whenever the query or its expectations do.
  Expectations expectations;
  Options conf;
  std::string database;  // In which its names are looked up.
  Origin origin;
};

// What a pipeline's files define. Names are not looked up yet, so they may come in any order.
struct Definitions {
  std::map<std::string, Output> outputs;  // By key.
  std::vector<Flow> flows;
  Problems problems;

  // The output that a name means in a database, or null.
  const Output* Find(const ast::Name& name, const std::string& database) const;
};

// "database.table", for a table. Fails if the name is not a valid one.
std::string KeyOf(const ast::Name& name, const std::string& database);
std::string KeyOf(const TableName& name);

// Gathers a pipeline's definitions. What is wrong with them is noted, and not thrown. Thread-safe.
class Graph {
 public:
  // An empty database means the default one.
  Graph(Options conf, const std::string& catalog, const std::string& database);

  const Options& conf() const { return conf_; }
  const std::string& database() const { return database_; }

  void AddSql(const std::string& file, std::string text);
  void AddOutput(sql::Dataset dataset, const Origin& origin);
  void AddFlow(Flow flow);
  void AddProblem(const Origin& origin, const Error& error);

  Definitions definitions() const;
  void ThrowIfInvalid() const;

 private:
  void Define(Output output, const std::string& database);

  const Options conf_;
  const std::string database_;
  mutable std::mutex mutex_;
  Definitions definitions_;
};

// Any text, made fit to name a table or a folder.
std::string PlainName(std::string text);

// `base`, with `changes` made to it.
Options Overlay(Options base, const Options& changes);

}  // namespace tailrace::pipelines
