#include "session/writes.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "base/log.h"
#include "base/secrets.h"
#include "base/uuid.h"
#include "cluster/spread_query.h"
#include "connectors/connectors.h"
#include "connectors/memory/memory_table.h"
#include "formats/file_format.h"
#include "plan/analyzer.h"

namespace tailrace {
namespace {

using Insert = WriteRequest::Insert;

std::string StoredPath(const std::string& path, const Settings& settings) {
  return Locate(path, settings.conf).Name();
}

// Where a write goes, with a table's name resolved to its format, path and partitioning.
class Destination {
 public:
  Destination(const Names& names, const ast::Name& table, WriteSpec spec, bool replaces_table)
      : spec(std::move(spec)), warehouse_(names.warehouse), settings_(names.settings) {
    WriteSpec& own = this->spec;
    absl::AsciiStrToLower(&own.format);
    if (own.path.empty()) own.path = own.options.Get("path", "");
    if (const auto format = table.empty() ? std::nullopt : names.AsPath(table)) {
      own.format = *format;
      own.path = table[1];
    } else if (!table.empty()) {
      name_ = names.Qualify(table);
      warehouse_.RequireDatabase(name_->database);
      existing_ = warehouse_.Find(*name_);
      external_ = !own.path.empty();
      if (existing_) Adopt(replaces_table);
      if (own.path.empty()) own.path = warehouse_.PathOf(*name_, {});
    }
    if (own.format.empty()) own.format = settings_.conf.Get("spark.sql.sources.default", "parquet");
  }

  bool exists() const { return existing_.has_value(); }

  [[noreturn]] void FailExists() const {
    FailAnalysis("TABLE_OR_VIEW_ALREADY_EXISTS", "The table {} already exists.", name_->Quoted());
  }

  // Files have no schema of their own, so rows for such a table are cast to the catalog's.
  plan::Query Conform(plan::Query query, Insert insert) {
    if (insert == Insert::kNo && (!existing_ || replaces_ || spec.format == "delta")) {
      spec.shape = query.shape;
      return query;
    }
    spec.shape = {query.shape.files, query.shape.at_most};
    table_fields = existing_ && spec.format != "delta"
                       ? existing_->fields
                       : OpenSource({spec.format, {spec.path}}, settings_)->fields();
    const std::string label = name_ ? name_->Quoted() : spec.path;
    return CastToTable(query, *table_fields, insert, label, settings_);
  }

  // A new managed table must not take over files that are already in its folder, since dropping it
  // would delete them.
  void RequireFreeFolder() const {
    if (!name_ || existing_ || external_) return;
    const Location folder = Locate(spec.path, settings_.conf);
    if (std::ranges::all_of(folder->List(folder.path), [](const std::string& name) {
          return name.starts_with('.') || name == "_delta_log" || name == "_spark_metadata";
        })) {
      return;
    }
    FailAnalysis(
        "LOCATION_ALREADY_EXISTS",
        "Cannot create the table {}: {} already has files. Remove them, or give that folder "
        "as the table's location.",
        name_->Quoted(), spec.path);
  }

  // Puts the table in the catalog, unless it is there.
  void Register() const {
    if (!name_ || (existing_ && !replaces_)) return;
    TableEntry entry{spec.format, external_ ? StoredPath(spec.path, settings_) : "",
                     AsNullable(arrow::struct_(spec.fields))->fields(), spec.partition_by};
    // As in Spark, a table of files has its partition columns last.
    for (const std::string& column : spec.partition_by) {
      std::ranges::stable_partition(entry.fields, [&](const FieldPtr& field) {
        return !settings_.SameName(field->name(), column);
      });
    }
    for (const auto& [key, value] : spec.options.entries()) {
      if (spec.format != "delta" && !MentionsSecret(key)) entry.options.Set(key, value);
    }
    for (const char* key : {"path", "checkpointLocation", "rejectsPath"}) entry.options.Erase(key);
    warehouse_.Put(*name_, entry, replaces_);
  }

  void Create() const {
    RequireFreeFolder();
    CreateEmptyTable(spec, settings_);
    Register();
  }
  bool IsNewTable() const { return name_ && !existing_; }

  WriteSpec spec;
  std::optional<Fields> table_fields;  // Set if Conform has cast to them.

 private:
  void Adopt(bool replaces_table) {
    const std::string path = warehouse_.PathOf(*name_, *existing_);
    if ((!spec.format.empty() && spec.format != existing_->format) ||
        (external_ && StoredPath(spec.path, settings_) != path)) {
      FailAnalysis(
          "TABLE_OR_VIEW_ALREADY_EXISTS",
          "The table {} already exists as {} at {}. Drop it to change its format or place.",
          name_->Quoted(), existing_->format, path);
    }
    spec.format = existing_->format;
    spec.path = path;
    external_ = !existing_->location.empty();
    replaces_ = replaces_table && spec.format != "delta";
    if (replaces_ || spec.format == "delta") return;
    if (!spec.partition_by.empty() &&
        !std::ranges::equal(spec.partition_by, existing_->partition_by,
                            std::bind_front(&Settings::SameName, &settings_))) {
      FailAnalysis("PARTITION_COLUMNS_MISMATCH", "The table {} is partitioned by other columns.",
                   name_->Quoted());
    }
    spec.partition_by = existing_->partition_by;
    for (const auto& [key, value] : existing_->options.entries()) spec.options.Set(key, value);
  }

  const Warehouse& warehouse_;
  Settings settings_;
  std::optional<TableName> name_;
  std::optional<TableEntry> existing_;
  bool external_ = false;
  bool replaces_ = false;
};

std::optional<Location> CheckpointOf(const WriteSpec& spec, const std::optional<std::string>& name,
                                     const Settings& settings) {
  if (const auto given = spec.options.Get("checkpointLocation"))
    return Locate(*given, settings.conf);
  if (const auto parent = settings.conf.Get("spark.sql.streaming.checkpointLocation")) {
    if (name && (name->contains('/') || name->starts_with('.') || name->empty())) {
      FailAnalysis("INVALID_QUERY_NAME", "The query name '{}' cannot name a checkpoint folder.",
                   *name);
    }
    return Locate(*parent, settings.conf) / name.value_or(NewUuid());
  }
  if (spec.format != "memory" && spec.format != "console" && spec.format != "noop" &&
      spec.format != "foreach") {
    FailAnalysis(
        "_LEGACY_ERROR_TEMP_1298",
        "checkpointLocation must be specified either through option(\"checkpointLocation\", "
        "...) or SparkSession.conf.set(\"spark.sql.streaming.checkpointLocation\", ...).");
  }
  return std::nullopt;
}

bool IsSorted(const plan::Node& node) {
  return std::holds_alternative<plan::Sort>(node.operation) ||
         (node.inputs.size() == 1 && IsSorted(*node.inputs[0]));
}

void CollectConnections(const plan::Node& node, std::vector<Options>& connections) {
  if (const auto* scan = std::get_if<plan::Scan>(&node.operation)) {
    const Options connection = scan->source->Connection();
    if (!connection.entries().empty() && !std::ranges::contains(connections, connection))
      connections.push_back(connection);
  }
  for (const plan::NodePtr& input : node.inputs) CollectConnections(*input, connections);
}

// A Kafka sink that names no cluster writes to the one that the query reads, if there is only one.
void BorrowConnection(const plan::Node& root, Options& options) {
  std::vector<Options> connections;
  CollectConnections(root, connections);
  if (connections.size() != 1) return;
  for (const auto& [key, value] : connections[0].entries()) {
    if (!options.Has(key)) options.Set(key, value);
  }
}

}  // namespace

plan::Query CastToTable(const plan::Query& query, const Fields& fields, Insert insert,
                        const std::string& label, const Settings& settings) {
  const bool by_position = insert == Insert::kByPosition;
  if (insert == Insert::kByName) {
    for (const plan::Column& column : query.columns) {
      if (FindField(fields, column.name) < 0)
        FailAnalysis("UNRESOLVED_COLUMN.WITHOUT_SUGGESTION", "The table {} has no column `{}`.",
                     label, column.name);
    }
  } else if (fields.size() != query.columns.size()) {
    FailAnalysis(fields.size() < query.columns.size()
                     ? "INSERT_COLUMN_ARITY_MISMATCH.TOO_MANY_DATA_COLUMNS"
                     : "INSERT_COLUMN_ARITY_MISMATCH.NOT_ENOUGH_DATA_COLUMNS",
                 "The table {} has {} columns, but the data has {}.", label, fields.size(),
                 query.columns.size());
  }
  plan::Extend extend;
  for (const FieldPtr& field : fields) {
    const auto source = by_position ? query.columns.begin() + std::ssize(extend.columns)
                                    : std::ranges::find_if(query.columns, [&](const auto& column) {
                                        return settings.SameName(column.name, field->name());
                                      });
    if (source == query.columns.end() && insert != Insert::kByName) {
      FailAnalysis("INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_FIND_DATA",
                   "The data has no column `{}`, which the table {} has.", field->name(), label);
    }
    const ExprPtr cast = MakeStoreCast(
        source == query.columns.end() ? MakeLiteral(NullArray(field->type(), 1)) : source->Ref(),
        *field, settings);
    extend.columns.push_back({plan::ColumnFor(*cast, field->name()), cast});
  }
  return {plan::MakeNode(extend, {query.root}), plan::NewColumns(extend)};
}

std::vector<Observation> WriteBatch(Session& session, WriteRequest request,
                                    const std::atomic<bool>& cancelled) {
  const Names names = session.names();
  const SaveMode mode = request.spec.save_mode;
  Destination destination(names, request.table, std::move(request.spec),
                          mode == SaveMode::kOverwrite && request.insert == Insert::kNo);
  if (request.insert != Insert::kNo && destination.IsNewTable()) Names::FailNotFound(request.table);
  if (destination.exists() && mode == SaveMode::kErrorIfExists) destination.FailExists();
  if (destination.exists() && mode == SaveMode::kIgnore) return {};
  destination.RequireFreeFolder();

  const plan::Query query =
      destination.Conform(plan::Analyze(*request.input, names, names.settings), request.insert);
  RequireBatch(query);
  destination.spec.fields = plan::FieldsOf(query.columns);
  const Resources resources = session.engine().resources();
  BatchResult result;
  if (const auto sink = OpenSink(destination.spec, names.settings, resources.budget)) {
    result = RunBatchQuery(query, names.settings, resources, cancelled, sink.get());
  }
  destination.Register();
  return result.observations;
}

QueryPtr StartStream(Session& session, WriteRequest request, Trigger trigger,
                     const std::optional<std::string>& name) {
  // The callbacks below are called only while the query is being made.
  Names names = session.names();
  Destination destination(names, request.table, std::move(request.spec), false);
  WriteSpec& spec = destination.spec;
  MemoryBudget& budget = session.engine().resources().budget;
  const bool in_memory = spec.format == "memory";
  if (in_memory && !name) {
    FailAnalysis("_LEGACY_ERROR_TEMP_1317", "queryName must be specified for the memory sink.");
  }
  SourcePtr memory_table;
  bool sorted = false;
  cluster::Cluster* const hosts = session.engine().cluster();
  cluster::RecordedAnalysis analysis;

  StreamSpec stream{.settings = names.settings, .mode = *spec.output_mode};
  stream.analyze = [&](const Settings& settings) {
    names.settings = settings;
    const plan::Definition defined =
        request.define ? request.define(names) : plan::Definition{request.input};
    const plan::Catalog& catalog = defined.catalog ? *defined.catalog : names;
    analysis = hosts != nullptr
                   ? cluster::AnalyzeAndRecord(defined.relation, catalog, settings)
                   : cluster::RecordedAnalysis{plan::Analyze(*defined.relation, catalog, settings)};
    const plan::Query& query = analysis.query;
    sorted = IsSorted(*query.root);
    if (spec.format == "kafka" && !spec.options.Has("kafka.bootstrap.servers")) {
      BorrowConnection(*query.root, spec.options);
    }
    return destination.Conform(query, Insert::kNo);
  };
  stream.find_team = [&]() -> std::optional<Team> {
    if (hosts == nullptr) return std::nullopt;
    if (analysis.record) {
      return cluster::TeamFor(*hosts, {*analysis.record, destination.table_fields,
                                       names.settings.conf, *spec.output_mode});
    }
    Log(LogLevel::kWarning,
        "A query reads a memory table or a checkpointed DataFrame, whose rows only the coordinator "
        "has. It runs there, and not on the workers");
    return std::nullopt;
  };
  stream.open_sink = [&](const Fields& fields) {
    if (request.open_sink) return request.open_sink(fields, sorted);
    if (in_memory) {
      MemoryTable table = MakeMemoryTable(fields, *spec.output_mode);
      memory_table = table.source;
      return std::move(table.sink);
    }
    spec.fields = fields;
    destination.RequireFreeFolder();
    std::unique_ptr<Sink> sink = OpenSink(spec, names.settings, budget);
    if (destination.IsNewTable()) destination.Create();
    return sink;
  };
  if (const auto path = spec.options.Get("rejectsPath")) {
    if (!spec.path.empty() &&
        StoredPath(*path, names.settings) == StoredPath(spec.path, names.settings)) {
      spec.options.FailValue("rejectsPath", "a folder other than the output's");
    }
    stream.open_rejects = [&, path](const Fields& fields) {
      const WriteSpec rejects{
          .format = "delta", .path = *path, .fields = fields, .output_mode = OutputMode::kAppend};
      CreateEmptyTable(rejects, names.settings);
      return OpenSink(rejects, names.settings, budget);
    };
  }
  stream.checkpoint = CheckpointOf(spec, name, names.settings);
  spec.checkpoint = stream.checkpoint ? stream.checkpoint->Uri() : "";
  stream.pins_exactly_once =
      absl::EqualsIgnoreCase(spec.options.Get("deliveryGuarantee", ""), "exactly_once");
  if (spec.options.GetBool("asyncProgressTrackingEnabled", false)) {
    stream.async_interval_micros =
        spec.options.GetDuration("asyncProgressTrackingCheckpointIntervalMs")
            .value_or(kMicrosPerSecond);
  }
  stream.may_resume = !in_memory || spec.output_mode == OutputMode::kComplete;

  QueryPtr query = session.queries().Start(std::move(stream), trigger, name);
  if (in_memory) session.CreateView(*name, ast::MakeRelation(ast::Opened{memory_table}), true);
  return query;
}

void CreateTable(Session& session, const ast::Name& table, WriteSpec spec) {
  const Names names = session.names();
  const SaveMode mode = spec.save_mode;
  Destination destination(names, table, std::move(spec), mode == SaveMode::kOverwrite);
  WriteSpec& own = destination.spec;
  if (destination.exists() && mode == SaveMode::kIgnore) return;
  if (destination.exists() && mode == SaveMode::kErrorIfExists) destination.FailExists();
  if (own.fields.empty()) {
    own.fields = names.Open({own.format, {own.path}, std::nullopt, own.options})->fields();
    own.save_mode = SaveMode::kIgnore;
  }
  own.keeps_not_null = true;
  destination.Create();
}

}  // namespace tailrace
