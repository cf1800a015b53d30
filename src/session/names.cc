#include "session/names.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <arrow/type.h>

#include "base/error.h"
#include "connectors/connectors.h"
#include "plan/scope.h"
#include "session/read_files.h"
#include "sql/parser.h"

namespace tailrace {
namespace {

// Drops the catalog from a name that has `parts` more parts after it.
std::span<const std::string> WithoutCatalog(const ast::Name& name, size_t parts) {
  const bool has_catalog =
      name.size() == parts + 1 && absl::EqualsIgnoreCase(name[0], "spark_catalog");
  if (name.size() > parts && !has_catalog) {
    FailAnalysis("REQUIRES_SINGLE_PART_NAMESPACE",
                 "{} has too many parts: the one catalog is `spark_catalog`.", plan::Quoted(name));
  }
  return std::span(name).subspan(has_catalog ? 1 : 0);
}

}  // namespace

const plan::Definition* Names::FindView(const ast::Name& name) const {
  const bool global = name.size() == 2 && absl::EqualsIgnoreCase(name[0], kGlobalDatabase);
  const Views& among = global ? global_views : views;
  const auto found = global || name.size() == 1 ? among.find(name.back()) : among.end();
  return found == among.end() ? nullptr : &found->second;
}

std::optional<std::string> Names::AsPath(const ast::Name& name) const {
  const std::string first = absl::AsciiStrToLower(name[0]);
  return name.size() == 2 && IsStoredFormat(first) && !warehouse.HasDatabase(first)
             ? std::optional(first)
             : std::nullopt;
}

TableName Names::Qualify(const ast::Name& name) const { return QualifyIn(name, session.database); }

TableName QualifyIn(const ast::Name& name, const std::string& database) {
  const auto parts = WithoutCatalog(name, 2);
  return {parts.size() == 2 ? ValidCatalogName(parts[0]) : database,
          ValidCatalogName(parts.back())};
}

std::string Names::QualifyDatabase(const ast::Name& name) const {
  return name.empty() ? session.database : ValidCatalogName(WithoutCatalog(name, 1)[0]);
}

void Names::FailNotFound(const ast::Name& name) {
  FailAnalysis("TABLE_OR_VIEW_NOT_FOUND", "The table or view {} cannot be found.",
               plan::Quoted(name));
}

plan::Definition Names::Find(const ast::Table& table) const {
  if (const plan::Definition* view = FindView(table.name)) return *view;
  ReadSpec spec{.streaming = table.streaming};
  if (const auto format = AsPath(table.name)) {
    spec.format = *format;
    spec.paths = {table.name[1]};
  } else {
    const TableName name = Qualify(table.name);
    const auto entry = warehouse.Find(name);
    if (!entry) FailNotFound(table.name);
    if (entry->format == kViewFormat) {
      const auto stored = std::make_shared<Names>(warehouse, settings);
      stored->session = session;
      stored->session.database = entry->options.Get("database", "");
      std::vector<std::string> columns;
      for (const FieldPtr& field : entry->fields) columns.push_back(field->name());
      const sql::Statement query = sql::ParseStatement(entry->options.Get("query", ""), settings);
      return {ast::MakeRelation(ast::Rename{std::get<sql::Query>(query).relation, "", columns}),
              stored};
    }
    spec.format = entry->format;
    spec.paths = {warehouse.PathOf(name, *entry)};
    spec.options = entry->options;
    if (entry->format != "delta") spec.schema = entry->fields;
  }
  for (const auto& [key, value] : table.options.entries()) spec.options.Set(key, value);
  return {ast::MakeRelation(ast::Read{std::move(spec)})};
}

SourcePtr Names::Open(const ReadSpec& spec) const {
  ReadSpec full = spec;
  if (full.format.empty()) full.format = settings.conf.Get("spark.sql.sources.default", "parquet");
  absl::AsciiStrToLower(&full.format);
  if (full.paths.empty() && full.options.Has("path")) full.paths = {*full.options.Get("path")};
  return OpenSource(full.format == "read_files" ? ResolveReadFiles(full, settings) : full,
                    settings);
}

}  // namespace tailrace
