#include <algorithm>

#include <absl/strings/match.h>
#include <arrow/type.h>
#include <fmt/format.h>

#include "connectors/delta/delta_table.h"
#include "connectors/delta/maintenance.h"
#include "connectors/delta/table_writer.h"
#include "delta/deletion_vector.h"
#include "delta/vacuum.h"
#include "formats/adapt.h"

namespace tailrace {
namespace {

using Outcome = delta::Table::Outcome;

std::vector<std::string> SpelledAs(const Fields& fields, std::vector<std::string> names) {
  for (std::string& name : names) {
    if (const int position = FindField(fields, name); position >= 0)
      name = fields[position]->name();
  }
  return names;
}

// The schema and partitioning that the table has once this write is made.
delta::Shape ShapeAfter(const delta::DefinitionPtr& table, const WriteSpec& spec,
                        bool replaces_rows, const Settings& settings) {
  const Fields given =
      spec.keeps_not_null ? spec.fields : AsNullable(arrow::struct_(spec.fields))->fields();
  if (!table || (replaces_rows && spec.options.GetBool("overwriteSchema", false))) {
    return {given, SpelledAs(given, spec.partition_by), spec.properties};
  }
  if (!spec.partition_by.empty() &&
      !std::ranges::equal(spec.partition_by, table->partition_by, absl::EqualsIgnoreCase)) {
    FailAnalysis("DELTA_METADATA_MISMATCH",
                 "The table is partitioned by other columns than those given.");
  }
  const Fields merged = MergeFields(table->fields, given);
  const bool may_merge = spec.options.GetBool(
      "mergeSchema",
      settings.conf.GetBool("spark.databricks.delta.schema.autoMerge.enabled", false));
  if (SameType(*arrow::struct_(merged), *arrow::struct_(table->fields)))
    return {table->fields, table->partition_by, spec.properties};
  if (!may_merge) {
    FailAnalysis("DELTA_METADATA_MISMATCH",
                 "The data has columns that the table lacks. To add them, set the option "
                 "mergeSchema. The table is {}, "
                 "and the data {}.",
                 SimpleName(*arrow::struct_(table->fields)), SimpleName(*arrow::struct_(given)));
  }
  return {merged, table->partition_by, spec.properties};
}

class DeltaSink : public Sink {
 public:
  DeltaSink(const WriteSpec& spec, delta::TablePtr table, const Settings& settings,
            MemoryBudget& budget)
      : table_(std::move(table)),
        settings_(settings),
        budget_(budget),
        streams_(spec.output_mode.has_value()),
        // A stream's files are kept by their names instead.
        pin_(streams_ ? nullptr : table_->PinFromNow()) {
    planned_.removes_all = streams_ ? spec.output_mode == OutputMode::kComplete
                                    : spec.save_mode == SaveMode::kOverwrite;
    if (spec.options.Has("txnAppId") != spec.options.Has("txnVersion"))
      spec.options.FailValue("txnVersion", "both it and txnAppId, or neither");
    if (const auto version = spec.options.GetInt("txnVersion", 0))
      planned_.once = {*spec.options.Get("txnAppId"), *version};
    if (streams_ && spec.options.GetBool("overwriteSchema", false))
      Refuse("overwriteSchema on a stream");
    // A stream changes the schema now, so that its batches can be published by any later process.
    for (Plan(spec); streams_ && planned_.definition != planned_.read_definition; Plan(spec)) {
      table_->Commit(
          {.operation = delta::Operation{planned_.read_definition ? "ADD COLUMNS" : "CREATE TABLE"},
           .read_definition = planned_.read_definition,
           .definition = planned_.definition});
    }
  }

  // A job that runs now and then would otherwise end before its table is ever compacted.
  ~DeltaSink() override {
    if (streams_ && cancelled_ != nullptr && !*cancelled_) AwaitMaintenance(table_.get());
  }

  std::string Description() const override {
    return fmt::format("DeltaSink[{}]", table_->folder().Uri());
  }
  bool Stages() const override { return true; }
  std::optional<SinkRecipe> Recipe() const override { return writer_->recipe(); }
  std::optional<int64_t> LastPublishedBatch(const std::string& query_id) override {
    return table_->ApplicationVersion(query_id);
  }
  void Watch(const std::atomic<bool>& cancelled) override { cancelled_ = &cancelled; }

  void Begin(const std::optional<BatchKey>& batch) override {
    has_written_ = true;
    writer_->Begin(batch ? delta::BatchTag(batch->query_id, batch->batch_id) : "", budget_);
  }
  std::unique_ptr<SinkWriter> NewWriter(int worker) override { return writer_->NewWriter(worker); }

  void Publish(const std::optional<BatchKey>& batch,
               const std::vector<std::string>& results) override {
    delta::Transaction transaction = planned_;
    transaction.adds = ResultLines(results);
    if (transaction.adds.empty() && planned_.definition == planned_.read_definition &&
        !planned_.removes_all)
      return;
    if (batch) {
      transaction.once = {batch->query_id, batch->batch_id};
      transaction.operation = {"STREAMING UPDATE",
                               {{"outputMode", planned_.removes_all ? "Complete" : "Append"},
                                {"queryId", batch->query_id},
                                {"epochId", std::to_string(batch->batch_id)}}};
      if (!has_written_ && LastPublishedBatch(batch->query_id) >= batch->batch_id) return;
    }
    if (!batch && planned_.once) {
      const auto& [application, version] = *planned_.once;
      if (table_->ApplicationVersion(application) >= version)
        return DeleteUncommitted(table_->folder(), transaction.adds);
    }
    delta::Commit added;
    for (const std::string& add : transaction.adds) added.Add(add);
    for (const delta::FilePtr& file : added.adds) {
      if (!has_written_)
        RequireStagedFile(Locate(delta::UriOf(table_->folder(), file->path), settings_.conf));
      transaction.operation.metrics["numOutputRows"] += file->Rows().value_or(0);
      transaction.operation.metrics["numOutputBytes"] += file->size;
      ++transaction.operation.metrics[batch ? "numAddedFiles" : "numFiles"];
    }
    Outcome outcome = table_->Commit(transaction);
    // Another writer has created the table meanwhile, or added the same columns.
    if (outcome == Outcome::kConflict && !planned_.removes_all && appends_ &&
        Suits(table_->Existing(false).definition)) {
      transaction.definition = transaction.read_definition = table_->Existing(false).definition;
      outcome = table_->Commit(transaction);
    }
    if (outcome == Outcome::kConflict) table_->FailConflict();
    MaintainSoon(table_, settings_);
  }

 private:
  bool Suits(const delta::DefinitionPtr& table) const {
    return table->protocol == planned_.definition->protocol &&
           table->HoldsFilesOf(*planned_.definition);
  }

  void Plan(const WriteSpec& spec) {
    using Change = delta::Definition::Change;
    const delta::Table::Version now = table_->Newest(false);
    if (now.definition)
      now.definition->RequireWritable(planned_.removes_all ? Change::kReplaceAll : Change::kAppend);
    appends_ = !streams_ && spec.save_mode == SaveMode::kAppend;
    planned_.read_version = now.number;
    planned_.read_definition = now.definition;
    planned_.definition = delta::Redefine(
        now.definition, ShapeAfter(now.definition, spec, planned_.removes_all, settings_));
    planned_.operation = {spec.keeps_not_null ? "CREATE TABLE" : "WRITE",
                          {{"mode", planned_.removes_all ? "Overwrite" : "Append"}}};
    // A complete result replaces whatever is there, but a batch may have been computed from it.
    if (planned_.removes_all && !streams_)
      planned_.conflicts = delta::Transaction::Conflicts::kAnyChange;
    writer_.emplace(table_->folder(), *planned_.definition, spec, settings_, true);
  }

  const delta::TablePtr table_;
  const Settings settings_;
  MemoryBudget& budget_;
  const bool streams_;
  const delta::Table::Pin pin_;
  bool appends_ = false;
  const std::atomic<bool>* cancelled_ = nullptr;
  std::atomic<bool> has_written_ = false;  // Until then, what is published is from an earlier run.
  delta::Transaction planned_;
  std::optional<TableWriter> writer_;
};

}  // namespace

std::unique_ptr<Sink> OpenDeltaSink(const WriteSpec& spec, const Settings& settings,
                                    MemoryBudget& budget) {
  if (spec.settled) return OpenTableWriters(spec, settings, budget);
  const delta::TablePtr table = delta::Table::Open(Locate(spec.path, settings.conf));
  if (!spec.output_mode && table->Newest(false).definition) {
    if (spec.save_mode == SaveMode::kIgnore) return nullptr;
    if (spec.save_mode == SaveMode::kErrorIfExists)
      FailAnalysis("DELTA_PATH_EXISTS", "A Delta table already exists at {}.",
                   table->folder().Uri());
  }
  return std::make_unique<DeltaSink>(spec, table, settings, budget);
}

}  // namespace tailrace
