#include "session/statements.h"

#include <arrow/type.h>

#include "plan/analyzer.h"
#include "plan/explain_stages.h"
#include "session/table_commands.h"
#include "session/writes.h"
#include "sql/parser.h"

namespace tailrace {
namespace {

using Rows = std::vector<std::vector<ArrayPtr>>;

Fields TextFields(std::initializer_list<const char*> names) {
  Fields fields;
  for (const char* name : names) fields.push_back(arrow::field(name, arrow::utf8()));
  return fields;
}

// Each returns its result, or null if it has none.
struct StatementRunner {
  ast::RelationPtr operator()(const sql::Query& query) const { return query.relation; }

  ast::RelationPtr operator()(const sql::Explain& explain) const {
    return ResultTable(
        TextFields({"plan"}),
        {{StringConstant(plan::ChooseStages(session.Explain(*explain.relation), false))}});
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

  ast::RelationPtr operator()(const sql::CreateView& view) const {
    using enum sql::CreateView::Kind;
    if (view.kind != kStored && view.name.size() > 1)
      FailAnalysis("TEMP_VIEW_NAME_TOO_MANY_NAME_PARTS", "A temporary view's name has one part.");
    if (view.kind == kTemporary)
      session.CreateView(view.name[0], view.query, view.replace, !view.text.empty());
    if (view.kind == kGlobal) session.CreateGlobalView(view.name[0], view.query, view.replace);
    if (view.kind != kStored) return nullptr;
    // Other sessions must be able to read it, so it sees nothing temporary.
    Names names = session.names();
    names.views.clear();
    names.global_views.clear();
    names.session.functions.clear();
    sql::ParseStatement(view.text, names.settings);  // Fails if it has parameters.
    const TableName name = names.Qualify(view.name);
    warehouse().RequireDatabase(name.database);
    const auto existing = warehouse().Find(name);
    TableEntry entry{
        .format = Names::kViewFormat,
        .fields = plan::FieldsOf(plan::Analyze(*view.query, names, names.settings).columns)};
    entry.options = {{"query", view.text}, {"database", names.session.database}};
    if (!warehouse().Put(name, entry,
                         view.replace && existing && existing->format == entry.format) &&
        !view.if_not_exists) {
      FailAnalysis("TABLE_OR_VIEW_ALREADY_EXISTS", "{} already exists.", name.Quoted());
    }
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
    if (session.DropView(drop.name)) return nullptr;
    const TableName name = names.Qualify(drop.name);
    const auto entry = warehouse().Find(name);
    if (entry && (entry->format == Names::kViewFormat) != (drop.kind == sql::Drop::Kind::kView)) {
      FailAnalysis("WRONG_COMMAND_FOR_OBJECT_TYPE",
                   "Drop a table with DROP TABLE, and a view with DROP VIEW: {}.", name.Quoted());
    }
    const bool dropped = warehouse().Drop(name);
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
  const ast::RelationPtr result = std::visit(StatementRunner{session, cancelled}, statement);
  return result ? result : ResultTable({}, {});
}

}  // namespace tailrace
