#include "connectors/delta/table_writer.h"

#include <arrow/array/array_base.h>
#include <arrow/type.h>

#include "delta/vacuum.h"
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
  Conformer(const Fields& given, Fields table, std::vector<TypePtr> stored,
            const Settings& settings)
      : table_(std::move(table)), stored_(std::move(stored)) {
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
      result.columns[i] = Relabel(result.columns[i], stored_[i]);
    }
    return result;
  }

 private:
  Fields table_;
  std::vector<TypePtr> stored_;
  std::optional<Evaluator> evaluator_;
};

class ConformingWriter : public SinkWriter {
 public:
  ConformingWriter(const std::function<Chunk(const Chunk&)>& conform,
                   std::unique_ptr<SinkWriter> files)
      : conform_(conform), files_(std::move(files)) {}
  void Write(const Chunk& chunk) override { files_->Write(conform_(chunk)); }
  std::string Finish() override { return files_->Finish(); }

 private:
  const std::function<Chunk(const Chunk&)>& conform_;
  std::unique_ptr<SinkWriter> files_;
};

class TableWriters : public Sink {
 public:
  TableWriters(const WriteSpec& spec, const Settings& settings, MemoryBudget& budget)
      : budget_(budget),
        tags_files_(spec.output_mode.has_value()),
        writer_(Locate(spec.path, settings.conf), {spec.settled->at(0), spec.settled->at(1)}, spec,
                settings, true) {}

  std::string Description() const override { return writer_.recipe().spec.path; }
  bool Stages() const override { return true; }
  void Begin(const std::optional<BatchKey>& batch) override {
    writer_.Begin(tags_files_ ? delta::BatchTag(batch->query_id, batch->batch_id) : "", budget_);
  }
  std::unique_ptr<SinkWriter> NewWriter(int worker) override { return writer_.NewWriter(worker); }
  void Publish(const std::optional<BatchKey>&, const std::vector<std::string>&) override {
    TAILRACE_CHECK(false);
  }

 private:
  MemoryBudget& budget_;
  const bool tags_files_;
  TableWriter writer_;
};

}  // namespace

std::unique_ptr<Sink> OpenTableWriters(const WriteSpec& spec, const Settings& settings,
                                       MemoryBudget& budget) {
  return std::make_unique<TableWriters>(spec, settings, budget);
}

TableWriter::TableWriter(const Location& table, const delta::Definition& definition,
                         const WriteSpec& spec, const Settings& settings, bool data_change)
    : recipe_{spec, settings.conf},
      layout_(
          table, definition.Stored(definition.fields), definition.StoredPartitionBy(),
          [&](const Fields& stored) { return ParquetEncoding(stored, spec.options, settings); }),
      conform_(Conformer(spec.fields, definition.fields, layout_.types, settings)) {
  recipe_.spec.format = "delta";
  recipe_.spec.path = table.Uri();
  recipe_.spec.settled = {definition.protocol, definition.metadata};
  layout_.describe = [data_change](const WrittenFile& file) {
    return delta::Add(file.path, {file.partition.begin(), file.partition.end()}, file.size,
                      file.rows, file.bounds, data_change);
  };
  // The option wins over the conf, and that over the table's property. Only the last gives way to
  // a repartition, since it is on in every table that Tailrace creates.
  WriteSpec own = spec;
  for (int& column : own.shape.by)
    column = FindField(definition.fields, spec.fields[column]->name());
  const auto asked = [&](bool otherwise) {
    return spec.options.GetBool(
        "optimizeWrite",
        settings.conf.GetBool(
            "spark.databricks.delta.optimizeWrite.enabled",
            settings.conf.GetBool("spark.microsoft.delta.optimizeWrite.enabled", otherwise)));
  };
  if (asked(false)) own.shape = {};
  layout_.Apply(own, settings);
  layout_.gathers = asked(definition.properties.GetBool("delta.autoOptimize.optimizeWrite", false));
}

void TableWriter::Begin(const std::string& tag, MemoryBudget& budget) {
  files_.emplace(layout_, tag, budget);
}

std::unique_ptr<SinkWriter> TableWriter::NewWriter(int worker) {
  return std::make_unique<ConformingWriter>(conform_, files_->NewWriter(worker));
}

void DeleteUncommitted(const Location& table, const std::vector<std::string>& adds) {
  delta::Commit commit;
  for (const std::string& add : adds) commit.Add(add);
  for (const delta::FilePtr& file : commit.adds)
    table->Delete((table / UriDecode(file->path)).path);
}

}  // namespace tailrace
