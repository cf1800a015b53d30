#include "session/statements.h"

#include <arrow/type.h>

#include "session/table_commands.h"
#include "session/writes.h"

namespace tailrace {
namespace {

using Rows = std::vector<std::vector<ArrayPtr>>;

Fields TextFields(std::initializer_list<const char*> names) {
  Fields fields;
  for (const char* name : names) fields.push_back(arrow::field(name, arrow::utf8()));
  return fields;
}

// Each returns its result, or null if it has none.
struct Executor {
  ast::RelationPtr operator()(const sql::Query& query) const { return query.relation; }

  ast::RelationPtr operator()(const sql::Explain& explain) const {
    return ResultTable(TextFields({"plan"}),
                       {{StringConstant(session.Explain(*explain.relation))}});
  }

  ast::RelationPtr operator()(const sql::CreateTable& create) const {
    WriteSpec spec{.format = create.format,
                   .path = create.location,
                   .fields = create.schema.value_or(Fields()),
                   .partition_by = create.partition_by,
                   .options = create.options,
                   .save_mode = create.replace         ? SaveMode::kOverwrite
                                : create.if_not_exists ? SaveMode::kIgnore
                                                       : SaveMode::kErrorIfExists,
                   .properties = create.properties};
    if (create.replace) spec.options.Set("overwriteSchema", "true");
    if (create.query && create.schema) Refuse("a column list in CREATE TABLE ... AS");
    if (create.query) {
      WriteBatch(session, {create.query, spec, create.name}, cancelled);
    } else {
      CreateTable(session, create.name, spec);
    }
    return nullptr;
  }

  ast::RelationPtr operator()(const sql::CreateTempView& view) const {
    session.CreateView(view.name, view.query, view.replace, true);
    return nullptr;
  }

  ast::RelationPtr operator()(const sql::CreateDatabase& create) const {
    const std::string database = session.names().QualifyDatabase(create.name);
    if (!warehouse().CreateDatabase(database) && !create.if_not_exists) {
      FailAnalysis("SCHEMA_ALREADY_EXISTS", "The schema `{}` already exists.", database);
    }
    return nullptr;
  }

  ast::RelationPtr operator()(const sql::Drop& drop) const {
    const Names names = session.names();
    if (drop.kind == sql::Drop::Kind::kDatabase) {
      const std::string database = names.QualifyDatabase(drop.name);
      if (!drop.if_exists || warehouse().HasDatabase(database)) {
        warehouse().DropDatabase(database, drop.cascade);
      }
      return nullptr;
    }
    const bool dropped =
        (drop.name.size() == 1 && session.DropView(drop.name[0])) ||
        (drop.kind == sql::Drop::Kind::kTable && warehouse().Drop(names.Qualify(drop.name)));
    if (!dropped && !drop.if_exists) Names::FailNotFound(drop.name);
    return nullptr;
  }

  ast::RelationPtr operator()(const sql::Insert& insert) const {
    const WriteSpec spec{.save_mode = insert.overwrite ? SaveMode::kOverwrite : SaveMode::kAppend};
    WriteBatch(session,
               {insert.query, spec, insert.table,
                insert.by_name ? WriteRequest::Insert::kByName : WriteRequest::Insert::kByPosition},
               cancelled);
    return nullptr;
  }

  ast::RelationPtr operator()(const sql::Use& use) const {
    session.UseDatabase(use.database);
    return nullptr;
  }

  ast::RelationPtr operator()(const sql::ShowTables& show) const {
    const Names names = session.names();
    const std::string database = names.QualifyDatabase(show.database);
    Rows rows;
    for (const std::string& table : warehouse().Tables(database)) {
      rows.push_back({StringConstant(database), StringConstant(table), BoolConstant(false)});
    }
    for (const auto& [view, definition] : names.views) {
      rows.push_back({StringConstant(""), StringConstant(view), BoolConstant(true)});
    }
    Fields fields = TextFields({"namespace", "tableName"});
    fields.push_back(arrow::field("isTemporary", arrow::boolean()));
    return ResultTable(fields, rows);
  }

  ast::RelationPtr operator()(const sql::ShowDatabases&) const {
    Rows rows;
    for (const std::string& name : warehouse().Databases()) rows.push_back({StringConstant(name)});
    return ResultTable(TextFields({"namespace"}), rows);
  }

  ast::RelationPtr operator()(const sql::Describe& describe) const {
    Rows rows;
    for (const plan::Column& column : session.Analyze(*describe.relation).columns) {
      rows.push_back({StringConstant(column.name), StringConstant(SimpleName(*column.type)),
                      NullArray(arrow::utf8(), 1)});
    }
    return ResultTable(TextFields({"col_name", "data_type", "comment"}), rows);
  }

  // Nothing is cached between queries, so there is only the name to check.
  ast::RelationPtr operator()(const sql::Refresh& refresh) const {
    session.names().Find({refresh.table});
    return nullptr;
  }

  ast::RelationPtr operator()(const sql::Set& set) const {
    Conf& conf = session.conf();
    Options shown = conf.explicit_values();
    if (set.value) conf.Set(set.key, *set.value);
    if (!set.key.empty()) shown = {{set.key, conf.Get(set.key).value_or("<undefined>")}};
    shown = shown.Redacted();
    Rows rows;
    for (const auto& [key, value] : shown.entries()) {
      if (set.reset) conf.Unset(key);
      rows.push_back({StringConstant(key), StringConstant(value)});
    }
    return set.reset ? nullptr : ResultTable(TextFields({"key", "value"}), rows);
  }

  ast::RelationPtr operator()(const auto& command) const {
    return TableCommands(session, cancelled)(command);
  }

  const Warehouse& warehouse() const { return session.engine().warehouse(); }

  Session& session;
  const std::atomic<bool>& cancelled;
};

}  // namespace

ast::RelationPtr Execute(Session& session, const sql::Statement& statement,
                         const std::atomic<bool>& cancelled) {
  const ast::RelationPtr result = std::visit(Executor{session, cancelled}, statement);
  return result ? result : ResultTable({}, {});
}

}  // namespace tailrace
