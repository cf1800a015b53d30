#include "session/table_commands.h"

#include <algorithm>

#include <arrow/array/array_primitive.h>
#include <arrow/type.h>
#include <nlohmann/json.hpp>

#include "connectors/delta/compaction.h"
#include "connectors/delta/maintenance.h"
#include "connectors/delta/row_changes.h"
#include "delta/vacuum.h"
#include "formats/adapt.h"
#include "plan/analyzer.h"
#include "plan/resolver.h"
#include "session/json_result.h"

namespace tailrace {
namespace {

using Clause = ast::Changes::Clause;

// A command that another writer has got in the way of is computed again.
constexpr int kAttempts = 10;

delta::TablePtr TableNamed(const Names& names, const ast::Name& name) {
  const ast::RelationPtr relation = names.Find({name}).relation;
  const auto* read = std::get_if<ast::Read>(&relation->node);
  if (names.FindView(name) != nullptr || read == nullptr || read->spec.format != "delta") {
    FailAnalysis("DELTA_ONLY_OPERATION", "This statement needs a Delta table, and {} is not one.",
                 plan::Quoted(name));
  }
  return delta::Table::Open(Locate(read->spec.paths[0], names.settings.conf));
}

void RequireReachable(const std::vector<Clause>& clauses) {
  for (auto clause = clauses.begin(); clause != clauses.end(); ++clause) {
    if (clause->condition ||
        std::ranges::find(clause + 1, clauses.end(), clause->when, &Clause::when) == clauses.end())
      continue;
    FailAnalysis("NON_LAST_MATCHED_CLAUSE_OMIT_CONDITION",
                 "Of several clauses of one kind in a MERGE, only the last may have no condition.");
  }
}

// The source's columns that the clauses write, all of which a table that evolves must have.
Fields WrittenFields(const ast::Changes& changes, const Names& names) {
  Fields fields = plan::FieldsOf(plan::Analyze(*changes.source, names, names.settings).columns);
  std::erase_if(fields, [&](const FieldPtr& field) {
    return std::ranges::none_of(changes.clauses, [&](const Clause& clause) {
      return clause.action != Clause::Action::kDelete &&
             (clause.assignments.empty() ||
              std::ranges::any_of(clause.assignments, [&](const auto& assignment) {
                return names.settings.SameName(assignment.first.back(), field->name());
              }));
    });
  });
  return fields;
}

std::vector<delta::FilePtr> InPartitions(const delta::Table& table,
                                         const delta::Table::Version& version,
                                         const ast::Expr& condition, const Settings& settings) {
  const TableScan scan(table.folder(), version.definition, version.definition->fields, settings);
  ScanRequest request;
  plan::Columns columns;
  for (const std::string& name : version.definition->partition_by) {
    const FieldPtr& field =
        scan.fields()[request.columns.emplace_back(FindField(scan.fields(), name))];
    columns.push_back({request.ids.emplace_back(NewColumnId()), field->name(), field->type()});
  }
  plan::Scope partitions(plan::MakeNode(plan::Extend{}, {}), columns);
  request.filters = {plan::Resolver(partitions, settings)
                         .ResolveCondition(condition, "DATATYPE_MISMATCH.FILTER_NOT_BOOLEAN")};
  std::vector<delta::FilePtr> files = version.files;
  std::erase_if(files, [&](const delta::FilePtr& file) {
    return !scan.MayMatch(scan.Describe(*file), request);
  });
  return files;
}

Json SizeSummary(const std::vector<delta::FilePtr>& files) {
  Json summary = {{"totalFiles", files.size()}, {"totalSize", 0}, {"avg", 0}};
  if (files.empty()) return summary;
  int64_t total = 0;
  for (const delta::FilePtr& file : files) total += file->size;
  const auto [least, most] = std::ranges::minmax(files, {}, &delta::File::size);
  summary.update({{"min", least->size},
                  {"max", most->size},
                  {"totalSize", total},
                  {"avg", static_cast<double>(total) / static_cast<double>(files.size())}});
  return summary;
}

}  // namespace

ast::RelationPtr TableCommands::operator()(const sql::ChangeRows& change) const {
  const delta::TablePtr table = TableNamed(names_, change.table);
  const Settings& settings = names_.settings;
  const Resources resources = session_.engine().resources();
  ast::Changes changes = change.changes;
  RequireReachable(changes.clauses);
  changes.row_column = TableScan::kRowColumn;
  changes.evolves =
      changes.source &&
      (changes.evolves ||
       settings.conf.GetBool("spark.databricks.delta.schema.autoMerge.enabled", false));
  const RowChanges::Request request{
      .operation = changes.source                                         ? "MERGE"
                   : changes.clauses[0].action == Clause::Action::kUpdate ? "UPDATE"
                                                                          : "DELETE",
      .added_fields = changes.evolves ? WrittenFields(changes, names_) : Fields(),
      .may_repeat = std::ranges::all_of(changes.clauses,
                                        [](const Clause& clause) {
                                          return clause.when != Clause::When::kMatched ||
                                                 (clause.action == Clause::Action::kDelete &&
                                                  !clause.condition);
                                        }),
      .only_inserts = std::ranges::all_of(changes.clauses, [](const Clause& clause) {
        return clause.action == Clause::Action::kInsert;
      })};

  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    RowChanges rows(table, request, settings, resources.pool, resources.budget);
    changes.target = ast::MakeRelation(
        ast::Opened{rows.target(), change.alias.empty() ? change.table : ast::Name{change.alias}});
    RunBatchQuery(plan::Analyze(*ast::MakeRelation(changes), names_, settings), settings, resources,
                  cancelled_, &rows);
    if (!rows.committed()) continue;
    const Json counts = {
        {"num_affected_rows", rows.count(RowChanges::kUpdate) + rows.count(RowChanges::kDelete) +
                                  rows.count(RowChanges::kInsert)},
        {"num_updated_rows", rows.count(RowChanges::kUpdate)},
        {"num_deleted_rows", rows.count(RowChanges::kDelete)},
        {"num_inserted_rows", rows.count(RowChanges::kInsert)}};
    return JsonResult(changes.source ? "num_affected_rows LONG, num_updated_rows LONG, "
                                       "num_deleted_rows LONG, num_inserted_rows LONG"
                                     : "num_affected_rows LONG",
                      std::span(&counts, 1));
  }
  table->FailConflict();
}

ast::RelationPtr TableCommands::operator()(const sql::Optimize& optimize) const {
  const delta::TablePtr table = TableNamed(names_, optimize.table);
  const Settings& settings = names_.settings;
  const Resources resources = session_.engine().resources();
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    AwaitMaintenance(table.get());
    const delta::Table::Version version = table->Existing(true);
    const std::vector<delta::FilePtr> files =
        optimize.condition ? InPartitions(*table, version, *optimize.condition, settings)
                           : version.files;
    const int64_t target = settings.conf.GetBytes("spark.databricks.delta.optimize.maxFileSize")
                               .value_or(TargetFileBytes(*version.definition, settings));
    const std::vector<Bin> bins = PlanCompaction(files, target, 0);
    const auto added =
        Compact(*table, version, bins, settings, resources.budget,
                std::bind_front(&ThreadPool::ParallelFor, &resources.pool), cancelled_);
    if (!added) continue;
    MaintainSoon(table, settings);
    std::vector<delta::FilePtr> removed;
    for (const Bin& bin : bins) removed.append_range(bin);
    const Json metrics = {{"numFilesAdded", added->size()},
                          {"numFilesRemoved", removed.size()},
                          {"filesAdded", SizeSummary(*added)},
                          {"filesRemoved", SizeSummary(removed)},
                          {"numBatches", bins.size()},
                          {"totalConsideredFiles", files.size()},
                          {"totalFilesSkipped", files.size() - removed.size()}};
    const Json row = {{"path", table->folder().Uri()}, {"metrics", metrics}};
    const std::string sizes =
        "STRUCT<min: LONG, max: LONG, avg: DOUBLE, totalFiles: LONG, totalSize: LONG>";
    return JsonResult(
        "path STRING, metrics STRUCT<numFilesAdded: LONG, numFilesRemoved: LONG, filesAdded: " +
            sizes + ", filesRemoved: " + sizes +
            ", numBatches: LONG, totalConsideredFiles: LONG, totalFilesSkipped: LONG>",
        std::span(&row, 1));
  }
  table->FailConflict();
}

ast::RelationPtr TableCommands::operator()(const sql::Vacuum& vacuum) const {
  const delta::TablePtr table = TableNamed(names_, vacuum.table);
  const int64_t own =
      table->Existing(false).definition->RetentionMillis("delta.deletedFileRetentionDuration", 7);
  int64_t retention = own;
  if (vacuum.hours) {
    const double hours =
        static_cast<const arrow::DoubleArray&>(
            *plan::ResolveConstant(*vacuum.hours, arrow::float64(), "RETAIN", names_.settings))
            .Value(0);
    if (!(hours >= 0))
      Fail(ErrorKind::kIllegalArgument, "DELTA_VACUUM_RETENTION_PERIOD_NEGATIVE",
           "RETAIN cannot be negative.");
    retention = static_cast<int64_t>(std::min(hours, 1e9) * 3'600'000);
  }
  constexpr const char* kCheck = "spark.databricks.delta.retentionDurationCheck.enabled";
  if (retention < own && names_.settings.conf.GetBool(kCheck, true)) {
    Fail(ErrorKind::kIllegalArgument, "DELTA_VACUUM_RETENTION_PERIOD_TOO_SHORT",
         "The table keeps removed files for {} hours, and readers in other processes may need them "
         "that long. If none does, set {} to false.",
         own / 3'600'000, kCheck);
  }
  AwaitMaintenance(table.get());
  const std::vector<std::string> files = delta::Vacuum(*table, retention, vacuum.dry_run);
  std::vector<Json> rows;
  for (const std::string& path : vacuum.dry_run ? files : std::vector{table->folder().Uri()})
    rows.push_back({{"path", path}});
  return JsonResult("path STRING", rows);
}

ast::RelationPtr TableCommands::operator()(const sql::AlterTable& alter) const {
  const delta::TablePtr table = TableNamed(names_, alter.table);
  const delta::Table::Version now = table->Existing(false);
  now.definition->RequireWritable(delta::Definition::Change::kAppend);
  for (const FieldPtr& field : alter.added_columns) {
    if (FindField(now.definition->fields, field->name()) >= 0)
      FailAnalysis("FIELD_ALREADY_EXISTS", "The table already has a column `{}`.", field->name());
    if (!field->nullable()) Refuse("adding a NOT NULL column");
  }
  delta::Transaction transaction{.read_version = now.number, .read_definition = now.definition};
  transaction.operation.name = alter.added_columns.empty() ? "SET TBLPROPERTIES" : "ADD COLUMNS";
  transaction.definition =
      delta::Redefine(now.definition, {MergeFields(now.definition->fields, alter.added_columns),
                                       now.definition->partition_by, alter.properties});
  if (table->Commit(transaction) == delta::Table::Outcome::kConflict) table->FailConflict();
  return nullptr;
}

ast::RelationPtr TableCommands::operator()(const sql::ShowProperties& show) const {
  const Options properties =
      TableNamed(names_, show.table)->Existing(false).definition->properties.Redacted();
  std::vector<Json> rows;
  for (const auto& [key, value] : properties.entries())
    rows.push_back({{"key", key}, {"value", value}});
  return JsonResult("key STRING, value STRING", rows);
}

ast::RelationPtr TableCommands::operator()(const sql::DescribeHistory& describe) const {
  const delta::TablePtr table = TableNamed(names_, describe.table);
  const int64_t limit = describe.limit
                            ? IntegerAt(*plan::ResolveConstant(*describe.limit, arrow::int64(),
                                                               "LIMIT", names_.settings),
                                        0)
                            : INT64_MAX;
  std::vector<Json> rows;
  for (int64_t version = table->Existing(false).number; version >= 0 && std::ssize(rows) < limit;
       --version) {
    const auto commit = table->log().Read(version);
    if (!commit) break;
    Json& row = rows.emplace_back(commit->info.empty() ? Json::object()
                                                       : Json::parse(commit->info)["commitInfo"]);
    row["version"] = version;
    row["timestamp"] = IsoTime(table->log().MillisOf(version).value_or(0) * kMicrosPerMilli);
  }
  return JsonResult(
      R"(version LONG, timestamp TIMESTAMP, userId STRING, userName STRING, operation STRING,
      operationParameters MAP<STRING, STRING>, job STRUCT<jobId: STRING, jobName: STRING, jobRunId: STRING,
      runId: STRING, jobOwnerId: STRING, triggerType: STRING>, notebook STRUCT<notebookId: STRING>,
      clusterId STRING, readVersion LONG, isolationLevel STRING, isBlindAppend BOOLEAN,
      operationMetrics MAP<STRING, STRING>, userMetadata STRING, engineInfo STRING)",
      rows);
}

ast::RelationPtr TableCommands::operator()(const sql::DescribeDetail& describe) const {
  const delta::TablePtr table = TableNamed(names_, describe.table);
  const delta::Table::Version now = table->Existing(true);
  const delta::Definition& definition = *now.definition;
  Json row = Json::parse(definition.metadata)["metaData"];
  if (row["createdTime"].is_number())
    row["createdAt"] = IsoTime(row["createdTime"].get<int64_t>() * kMicrosPerMilli);
  if (!names_.AsPath(describe.table))
    row["name"] = "spark_catalog." + names_.Qualify(describe.table).database + "." +
                  names_.Qualify(describe.table).table;
  row.update(
      {{"format", "delta"},
       {"location", table->folder().Uri()},
       {"lastModified", IsoTime(table->log().MillisOf(now.number).value_or(0) * kMicrosPerMilli)},
       {"clusteringColumns", Json::array()},
       {"numFiles", now.files.size()},
       {"sizeInBytes", SizeSummary(now.files)["totalSize"]},
       {"properties", definition.properties.Redacted().entries()},
       {"minReaderVersion", definition.reader_version},
       {"minWriterVersion", definition.writer_version},
       {"tableFeatures", definition.writer_version == 2
                             ? std::vector<std::string>{"appendOnly", "invariants"}
                             : definition.writer_features}});
  return JsonResult(
      R"(format STRING, id STRING, name STRING, description STRING, location STRING, createdAt TIMESTAMP,
      lastModified TIMESTAMP, partitionColumns ARRAY<STRING>, clusteringColumns ARRAY<STRING>, numFiles LONG,
      sizeInBytes LONG, properties MAP<STRING, STRING>, minReaderVersion INT, minWriterVersion INT,
      tableFeatures ARRAY<STRING>)",
      std::span(&row, 1));
}

}  // namespace tailrace
