// spark.catalog
#include <arrow/array/array_base.h>
#include <arrow/type.h>

#include "connect/translator.h"
#include "session/statements.h"
#include "sql/parser.h"

namespace tailrace::connect {
namespace {

constexpr std::string_view kCatalogName = "spark_catalog";

// The client reads results by position, and takes their types from the values.
ast::RelationPtr Rows(const std::vector<std::vector<ArrayPtr>>& rows) {
  Fields fields;
  for (const ArrayPtr& value : rows.empty() ? std::vector<ArrayPtr>() : rows[0]) {
    fields.push_back(arrow::field("c" + std::to_string(fields.size()), value->type()));
  }
  return ResultTable(fields, rows);
}

ast::RelationPtr ListTables(const Names& names, const pb::ListTables& list) {
  if (list.has_pattern()) Refuse("a pattern in listTables");
  const std::string database =
      names.QualifyDatabase(list.has_db_name() ? sql::ParseTableName(list.db_name()) : ast::Name());
  const ArrayPtr no_text = NullArray(arrow::utf8(), 1);
  const auto namespace_of = [&](std::vector<ExprPtr> parts) {
    return ConstantValue(MakeCast(MakeCall("array", std::move(parts), names.settings),
                                  ArrayType(arrow::utf8()), names.settings));
  };
  std::vector<std::vector<ArrayPtr>> rows;
  for (const std::string& table : names.warehouse.Tables(database)) {
    const auto entry = names.warehouse.Find({database, table});
    rows.push_back({StringConstant(table), StringConstant(kCatalogName),
                    namespace_of({MakeLiteral(StringConstant(database))}), no_text,
                    StringConstant(entry && entry->location.empty() ? "MANAGED" : "EXTERNAL"),
                    BoolConstant(false)});
  }
  for (const auto& [view, definition] : names.views) {
    rows.push_back({StringConstant(view), no_text, namespace_of({}), no_text,
                    StringConstant("TEMPORARY"), BoolConstant(true)});
  }
  return Rows(rows);
}

}  // namespace

ast::RelationPtr AnswerCatalogCall(Session& session, const pb::Catalog& call) {
  const Names names = session.names();
  using enum pb::Catalog::CatTypeCase;
  switch (call.cat_type_case()) {
    case kCurrentCatalog:
      return Rows({{StringConstant(kCatalogName)}});
    case kCurrentDatabase:
      return Rows({{StringConstant(names.database)}});
    case kSetCurrentDatabase:
      session.UseDatabase(sql::ParseTableName(call.set_current_database().db_name()));
      return Rows({});
    case kDatabaseExists:
      return Rows({{BoolConstant(names.warehouse.HasDatabase(
          names.QualifyDatabase(sql::ParseTableName(call.database_exists().db_name()))))}});
    case kListDatabases: {
      if (call.list_databases().has_pattern()) Refuse("a pattern in listDatabases");
      std::vector<std::vector<ArrayPtr>> rows;
      for (const std::string& name : names.warehouse.Databases()) {
        rows.push_back({StringConstant(name), StringConstant(kCatalogName), StringConstant(""),
                        StringConstant(names.warehouse.DatabaseFolder(name).Uri())});
      }
      return Rows(rows);
    }
    case kListTables:
      return ListTables(names, call.list_tables());
    case kTableExists: {
      ast::Name name = sql::ParseTableName(call.table_exists().table_name());
      if (call.table_exists().has_db_name())
        name.insert(name.begin(), call.table_exists().db_name());
      return Rows({{BoolConstant(names.FindView(name) != nullptr ||
                                 names.warehouse.Find(names.Qualify(name)))}});
    }
    case kDropTempView:
      return Rows({{BoolConstant(session.DropView(call.drop_temp_view().view_name()))}});
    case kRefreshTable:
      return Execute(session, sql::Refresh{sql::ParseTableName(call.refresh_table().table_name())},
                     false);
    // Nothing is cached between queries.
    case kRefreshByPath:
    case kRecoverPartitions:
    case kClearCache:
      return Rows({});
    default:
      RefuseCase(call, "cat_type");
  }
}

}  // namespace tailrace::connect
