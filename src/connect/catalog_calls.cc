// spark.catalog
#include <fnmatch.h>

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <arrow/array/array_base.h>
#include <arrow/type.h>

#include "connect/data.h"
#include "connect/translator.h"
#include "plan/resolver.h"
#include "session/statements.h"
#include "sql/parser.h"
#include "types/column_builder.h"

namespace tailrace::connect {
namespace {

constexpr std::string_view kCatalogName = "spark_catalog";

using Row = std::vector<ArrayPtr>;

// The client reads results by position, and takes their types from the values.
ast::RelationPtr Rows(const std::vector<Row>& rows) {
  Fields fields;
  for (const ArrayPtr& value : rows.empty() ? Row() : rows[0]) {
    fields.push_back(arrow::field("c" + std::to_string(fields.size()), value->type()));
  }
  return ResultTable(fields, rows);
}

ast::RelationPtr Answer(bool value) { return Rows({Row{BoolConstant(value)}}); }

ArrayPtr NoText() { return NullArray(arrow::utf8(), 1); }

ArrayPtr Namespace(const std::string& database) {
  ColumnBuilder parts(ArrayType(arrow::utf8()));
  if (!database.empty()) parts.child(0).AppendString(database);
  parts.EndList();
  return parts.Finish();
}

// The rows whose name matches the call's pattern, in which * is any text and | parts choices.
ast::RelationPtr Matching(std::vector<Row> rows, const auto& call) {
  const std::vector<std::string> choices =
      absl::StrSplit(call.has_pattern() ? call.pattern() : "*", '|');
  std::erase_if(rows, [&](const Row& row) {
    const std::string name(StringAt(*row[0], 0));
    return std::ranges::none_of(choices, [&](const std::string& choice) {
      return fnmatch(choice.c_str(), name.c_str(), FNM_CASEFOLD) == 0;
    });
  });
  return Rows(rows);
}

ast::Name NameIn(const auto& call, const std::string& text) {
  ast::Name name = sql::ParseTableName(text);
  if (call.has_db_name()) name.insert(name.begin(), call.db_name());
  return name;
}

Row DatabaseRow(const Names& names, const std::string& database) {
  names.warehouse.RequireDatabase(database);
  return {StringConstant(database), StringConstant(kCatalogName), StringConstant(""),
          StringConstant(names.warehouse.DatabaseFolder(database).Uri())};
}

Row TableRow(const Names& names, const ast::Name& name) {
  if (names.FindView(name) != nullptr) {
    return {StringConstant(name.back()),
            NoText(),
            Namespace(name.size() > 1 ? name[0] : ""),
            NoText(),
            StringConstant("TEMPORARY"),
            BoolConstant(true)};
  }
  const TableName table = names.Qualify(name);
  const auto entry = names.warehouse.Find(table);
  if (!entry) Names::FailNotFound(name);
  const char* kind = entry->format == Names::kViewFormat
                         ? "VIEW"
                         : (entry->location.empty() ? "MANAGED" : "EXTERNAL");
  return {StringConstant(table.table), StringConstant(kCatalogName),
          Namespace(table.database),   NoText(),
          StringConstant(kind),        BoolConstant(false)};
}

ast::RelationPtr ListTables(const Names& names, const pb::ListTables& list) {
  const std::string database =
      names.QualifyDatabase(list.has_db_name() ? sql::ParseTableName(list.db_name()) : ast::Name());
  std::vector<Row> rows;
  if (database == Names::kGlobalDatabase) {
    for (const auto& [view, definition] : names.global_views)
      rows.push_back(TableRow(names, {database, view}));
  } else {
    for (const std::string& table : names.warehouse.Tables(database))
      rows.push_back(TableRow(names, {database, table}));
  }
  for (const auto& [view, definition] : names.views) rows.push_back(TableRow(names, {view}));
  return Matching(rows, list);
}

ast::RelationPtr ListColumns(const Session& session, const Names& names, const ast::Name& name) {
  const auto entry =
      names.FindView(name) != nullptr ? std::nullopt : names.warehouse.Find(names.Qualify(name));
  std::vector<Row> rows;
  for (const plan::Column& column : session.Analyze(*ast::MakeRelation(ast::Table{name})).columns) {
    rows.push_back({StringConstant(column.name), NoText(), StringConstant(SimpleName(*column.type)),
                    BoolConstant(column.nullable),
                    BoolConstant(entry && std::ranges::contains(entry->partition_by, column.name)),
                    BoolConstant(false), BoolConstant(false)});
  }
  return Rows(rows);
}

std::vector<Row> FunctionRows(const Names& names) {
  std::vector<std::string_view> all = plan::FunctionNames();
  for (const auto& [name, function] : names.session.functions) all.push_back(name);
  std::vector<Row> rows;
  for (const std::string_view name : all)
    rows.push_back({StringConstant(name), NoText(), Namespace(""), NoText(), StringConstant(""),
                    BoolConstant(true)});
  return rows;
}

ast::RelationPtr CreateTable(Session& session, const pb::CreateTable& call) {
  sql::CreateTable create{.name = sql::ParseTableName(call.table_name()),
                          .format = call.source(),
                          .options = ToOptions(call.options()),
                          .location = call.path()};
  if (call.has_schema()) create.schema = FromProto(call.schema())->fields();
  Execute(session, create, false);
  return ast::MakeRelation(ast::Table{create.name});
}

}  // namespace

ast::RelationPtr AnswerCatalogCall(Session& session, const pb::Catalog& call) {
  const Names names = session.names();
  const auto database = [&](const auto& named) {
    return names.QualifyDatabase(sql::ParseTableName(named.db_name()));
  };
  using enum pb::Catalog::CatTypeCase;
  switch (call.cat_type_case()) {
    case kCurrentCatalog:
      return Rows({Row{StringConstant(kCatalogName)}});
    case kListCatalogs:
      return Matching({Row{StringConstant(kCatalogName), NoText()}}, call.list_catalogs());
    case kSetCurrentCatalog:
      if (call.set_current_catalog().catalog_name() != kCatalogName)
        FailAnalysis("CATALOG_NOT_FOUND", "The one catalog is `{}`.", kCatalogName);
      return Rows({});
    case kCurrentDatabase:
      return Rows({Row{StringConstant(names.session.database)}});
    case kSetCurrentDatabase:
      session.UseDatabase({database(call.set_current_database())});
      return Rows({});
    case kDatabaseExists:
      return Answer(names.warehouse.HasDatabase(database(call.database_exists())));
    case kGetDatabase:
      return Rows({DatabaseRow(names, database(call.get_database()))});
    case kListDatabases: {
      std::vector<Row> rows;
      for (const std::string& name : names.warehouse.Databases())
        rows.push_back(DatabaseRow(names, name));
      return Matching(rows, call.list_databases());
    }
    case kListTables:
      return ListTables(names, call.list_tables());
    case kGetTable:
      return Rows({TableRow(names, NameIn(call.get_table(), call.get_table().table_name()))});
    case kListColumns:
      return ListColumns(session, names,
                         NameIn(call.list_columns(), call.list_columns().table_name()));
    case kTableExists: {
      const ast::Name name = NameIn(call.table_exists(), call.table_exists().table_name());
      return Answer(names.FindView(name) != nullptr || names.warehouse.Find(names.Qualify(name)));
    }
    case kListFunctions:
      return Matching(FunctionRows(names), call.list_functions());
    case kFunctionExists: {
      const std::string name = absl::AsciiStrToLower(call.function_exists().function_name());
      return Answer(names.session.functions.contains(name) ||
                    std::ranges::contains(plan::FunctionNames(), name));
    }
    case kCreateTable:
      return CreateTable(session, call.create_table());
    case kDropTempView:
      return Answer(session.DropView({call.drop_temp_view().view_name()}));
    case kDropGlobalTempView:
      return Answer(
          session.DropView({Names::kGlobalDatabase, call.drop_global_temp_view().view_name()}));
    case kRefreshTable:
      return Execute(session, sql::Refresh{sql::ParseTableName(call.refresh_table().table_name())},
                     false);
    // Nothing is cached between queries.
    case kIsCached:
      return Answer(false);
    case kCacheTable:
    case kUncacheTable:
    case kRefreshByPath:
    case kRecoverPartitions:
    case kClearCache:
      return Rows({});
    default:
      RefuseCase(call, "cat_type");
  }
}

}  // namespace tailrace::connect
