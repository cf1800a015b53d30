#include <algorithm>

#include <absl/strings/match.h>
#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "connectors/delta/delta_table.h"
#include "connectors/file/data_writer.h"
#include "delta/actions.h"
#include "delta/table_log.h"
#include "expr/evaluator.h"
#include "formats/adapt.h"
#include "formats/path_text.h"

namespace tailrace {
namespace {

// Fails if a column that the table declares NOT NULL has a null, at any depth of structs.
void RequireNotNull(const arrow::Field& field, const ArrayPtr& column, int64_t nulls_above) {
  if (!field.nullable() && column->null_count() > nulls_above) {
    Fail(ErrorKind::kRuntime, "DELTA_NOT_NULL_CONSTRAINT_VIOLATED",
         "The column `{}` is NOT NULL, but a row has a null.", field.name());
  }
  for (int i = 0; column->type_id() == arrow::Type::STRUCT && i < column->num_fields(); ++i) {
    RequireNotNull(*field.type()->field(i), StructField(column, i), column->null_count());
  }
}

// Gives rows the table's columns, which are matched by name.
class Conformer {
 public:
  Conformer(const Fields& given, Fields table, const Settings& settings)
      : table_(std::move(table)) {
    std::vector<ColumnId> ids;
    for (size_t i = 0; i < given.size(); ++i) ids.push_back(NewColumnId());
    std::vector<ExprPtr> exprs;
    for (const FieldPtr& field : table_) {
      const int position = FindField(given, field->name());
      const TypePtr type = AsNullable(field->type());
      if (position < 0) {
        exprs.push_back(MakeLiteral(NullArray(type, 1)));
        continue;
      }
      const ExprPtr column =
          MakeColumn(ids[position], field->name(), given[position]->type(), true);
      // A cast would match the fields of structs by position.
      const bool has_struct = SimpleName(*type).contains("struct<");
      exprs.push_back(has_struct
                          ? column
                          : MakeStoreCast(column, *arrow::field(field->name(), type), settings));
      AdaptColumn(NullArray(exprs.back()->type, 0), type, field->name());
    }
    evaluator_.emplace(exprs, ids);
  }

  Chunk operator()(const Chunk& chunk) const {
    Chunk result = evaluator_->Evaluate(chunk, {});
    for (size_t i = 0; i < table_.size(); ++i) {
      result.columns[i] =
          AdaptColumn(result.columns[i], AsNullable(table_[i]->type()), table_[i]->name());
      RequireNotNull(*table_[i], result.columns[i], 0);
    }
    return result;
  }

 private:
  Fields table_;
  std::optional<Evaluator> evaluator_;
};

class ConformingWriter : public SinkWriter {
 public:
  ConformingWriter(const Conformer& conform, std::unique_ptr<SinkWriter> files)
      : conform_(conform), files_(std::move(files)) {}
  void Write(const Chunk& chunk) override { files_->Write(conform_(chunk)); }
  std::string Finish() override { return files_->Finish(); }

 private:
  const Conformer& conform_;
  std::unique_ptr<SinkWriter> files_;
};

// The schema and partitioning that the table has once this write is made.
std::pair<Fields, std::vector<std::string>> ShapeAfter(const delta::Snapshot& table,
                                                       const WriteSpec& spec, bool replaces_rows,
                                                       const Settings& settings) {
  const Fields given =
      spec.keeps_not_null ? spec.fields : AsNullable(arrow::struct_(spec.fields))->fields();
  if (!table.exists() || (replaces_rows && spec.options.GetBool("overwriteSchema", false))) {
    return {given, spec.partition_by};
  }
  if (!spec.partition_by.empty() &&
      !std::ranges::equal(spec.partition_by, table.partition_by, absl::EqualsIgnoreCase)) {
    FailAnalysis("DELTA_METADATA_MISMATCH",
                 "The table is partitioned by other columns than those given.");
  }
  const Fields merged = MergeFields(table.fields, given);
  const bool may_merge = spec.options.GetBool(
      "mergeSchema",
      settings.conf.GetBool("spark.databricks.delta.schema.autoMerge.enabled", false));
  if (SameType(*arrow::struct_(merged), *arrow::struct_(table.fields)))
    return {table.fields, table.partition_by};
  if (!may_merge) {
    FailAnalysis("DELTA_METADATA_MISMATCH",
                 "The data has columns that the table lacks. To add them, set the option "
                 "mergeSchema. The table is {}, "
                 "and the data {}.",
                 SimpleName(*arrow::struct_(table.fields)), SimpleName(*arrow::struct_(given)));
  }
  return {merged, table.partition_by};
}

class DeltaSink : public Sink {
 public:
  DeltaSink(const WriteSpec& spec, delta::TableLog log, const Settings& settings,
            MemoryBudget& budget)
      : table_(Locate(spec.path, {})),
        log_(std::move(log)),
        budget_(budget),
        replaces_rows_(spec.output_mode ? spec.output_mode == OutputMode::kComplete
                                        : spec.save_mode == SaveMode::kOverwrite) {
    if (log_.snapshot().exists()) log_.snapshot().RequireWritable(replaces_rows_);
    if (spec.options.Has("txnAppId") != spec.options.Has("txnVersion")) {
      spec.options.FailValue("txnVersion", "both it and txnAppId, or neither");
    }
    if (const auto version = spec.options.GetInt("txnVersion", 0))
      own_key_ = {*spec.options.Get("txnAppId"), *version};
    Plan(spec, settings);
    // A stream changes the schema now, so that its batches can be published by any later process.
    while (spec.output_mode && !schema_change_.empty()) {
      if (replaces_rows_ && log_.snapshot().exists() &&
          spec.options.GetBool("overwriteSchema", false)) {
        Refuse("overwriteSchema on a stream");
      }
      schema_change_.push_back(
          delta::CommitInfo(log_.snapshot().exists() ? "ADD COLUMNS" : "CREATE TABLE", {}));
      if (!log_.TryCommit(schema_change_)) log_.Update();
      Plan(spec, settings);
    }
  }

  std::string Description() const override { return fmt::format("DeltaSink[{}]", table_.Uri()); }
  bool Stages() const override { return true; }

  std::optional<int64_t> LastPublishedBatch(const std::string& query_id) override {
    const auto found = log_.snapshot().transactions.find(query_id);
    return found == log_.snapshot().transactions.end() ? std::nullopt
                                                       : std::optional(found->second.first);
  }

  std::unique_ptr<SinkWriter> NewWriter(int worker) override {
    return std::make_unique<ConformingWriter>(*conform_, NewDataWriter(*layout_, worker, budget_));
  }

  void Publish(const std::optional<BatchKey>& batch,
               const std::vector<std::string>& results) override {
    const std::vector<std::string> adds = ResultLines(results);
    if (adds.empty() && schema_change_.empty() && !replaces_rows_) return;
    const std::optional<BatchKey>& key = batch ? batch : own_key_;
    const int64_t read_version = log_.snapshot().version;
    std::vector<std::string> actions;
    do {
      log_.Update();
      const delta::Snapshot& table = log_.snapshot();
      if (key && LastPublishedBatch(key->query_id) >= key->batch_id) return;
      // Appends commute with other writers' commits, and a complete result replaces whatever is
      // there.
      if (table.metadata != planned_metadata_ || table.protocol != planned_protocol_ ||
          (replaces_rows_ && !batch && table.version != read_version)) {
        Fail(ErrorKind::kExecution, "DELTA_CONCURRENT_WRITE",
             "Another writer has changed the table {} in a way that conflicts with this write.",
             table_.path);
      }
      actions = {CommitInfo(batch)};
      actions.append_range(schema_change_);
      if (key) actions.push_back(delta::Transaction(key->query_id, key->batch_id));
      for (const std::string& add : adds) {
        RequireStagedFile(table_ /
                          UriDecode(Json::parse(add).at("add").at("path").get<std::string>()));
        actions.push_back(add);
      }
      if (!replaces_rows_) continue;
      for (const auto& [path, file] : table.files) actions.push_back(delta::Remove(path));
    } while (!log_.TryCommit(actions));
  }

 private:
  void Plan(const WriteSpec& spec, const Settings& settings) {
    const delta::Snapshot& table = log_.snapshot();
    const auto [fields, partition_by] = ShapeAfter(table, spec, replaces_rows_, settings);
    layout_.emplace(
        table_, AsNullable(arrow::struct_(fields))->fields(), partition_by,
        [&](const Fields& stored) { return ParquetEncoding(stored, spec.options, settings); });
    layout_->describe = [](const WrittenFile& file) {
      return delta::Add(file.path, {file.partition.begin(), file.partition.end()}, file.size,
                        file.rows, file.bounds);
    };
    schema_change_ = delta::SchemaChange(table, fields, layout_->partition_by);
    conform_.emplace(spec.fields, fields, settings);
    planned_metadata_ = table.metadata;
    planned_protocol_ = table.protocol;
  }

  std::string CommitInfo(const std::optional<BatchKey>& batch) const {
    if (!batch)
      return delta::CommitInfo("WRITE", {{"mode", replaces_rows_ ? "Overwrite" : "Append"}});
    return delta::CommitInfo("STREAMING UPDATE",
                             {{"outputMode", replaces_rows_ ? "Complete" : "Append"},
                              {"queryId", batch->query_id},
                              {"epochId", std::to_string(batch->batch_id)}});
  }

  Location table_;
  delta::TableLog log_;
  MemoryBudget& budget_;
  bool replaces_rows_;
  std::optional<BatchKey> own_key_;  // From txnAppId and txnVersion.
  std::optional<DataLayout> layout_;
  std::optional<Conformer> conform_;
  std::vector<std::string> schema_change_;
  std::string planned_metadata_;
  std::string planned_protocol_;
};

}  // namespace

std::unique_ptr<Sink> OpenDeltaSink(const WriteSpec& spec, const Settings& settings,
                                    MemoryBudget& budget) {
  delta::TableLog log(Locate(spec.path, {}));
  if (!spec.output_mode && log.snapshot().exists()) {
    if (spec.save_mode == SaveMode::kIgnore) return nullptr;
    if (spec.save_mode == SaveMode::kErrorIfExists) {
      FailAnalysis("DELTA_PATH_EXISTS", "A Delta table already exists at {}.",
                   Locate(spec.path, {}).Uri());
    }
  }
  return std::make_unique<DeltaSink>(spec, std::move(log), settings, budget);
}

}  // namespace tailrace
