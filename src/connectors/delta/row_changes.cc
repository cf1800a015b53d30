#include "connectors/delta/row_changes.h"

#include <arrow/array/array_primitive.h>
#include <arrow/type.h>
#include <roaring/roaring64map.hh>

#include "connectors/delta/maintenance.h"
#include "formats/adapt.h"

namespace tailrace {
namespace {

delta::Transaction NewTransaction(const delta::Table::Version& version,
                                  const RowChanges::Request& request, const Settings& settings) {
  using Change = delta::Definition::Change;
  const delta::DefinitionPtr& table = version.definition;
  table->RequireWritable(request.only_inserts ? Change::kAppend : Change::kRewriteRows);
  delta::Transaction transaction{.read_version = version.number,
                                 .read_definition = table,
                                 .conflicts = delta::Transaction::Conflicts::kRewrites};
  transaction.operation.name = request.operation;
  transaction.definition = delta::Redefine(
      table, {MergeFields(table->fields, request.added_fields), table->partition_by});
  if (const auto number = settings.conf.GetInt("spark.databricks.delta.write.txnVersion", 0)) {
    transaction.once = {settings.conf.Get("spark.databricks.delta.write.txnAppId", ""), *number};
  }
  return transaction;
}

}  // namespace

// The positions of the rows that go, by the index of their file.
struct RowChanges::Gone : std::map<int64_t, roaring::Roaring64Map> {};

class RowChanges::Target : public Source {
 public:
  explicit Target(const RowChanges& changes) : changes_(changes) {}

  const Fields& fields() const override { return changes_.scan_.fields(); }
  Fields hidden_fields() const override {
    return {FileMetadataField(), arrow::field(TableScan::kRowColumn, arrow::int64(), false)};
  }
  std::string Description() const override { return changes_.Description(); }
  std::string Identity() const override { return Description(); }
  std::unique_ptr<Stream> OpenStream(StreamContext) const override {
    Refuse("streaming from the target of a MERGE");
  }
  std::vector<Split> Splits(const ScanRequest& request) const override {
    return changes_.scan_.Splits(changes_.scan_.Choose(changes_.version_.files, request), request);
  }
  void Read(const Split& split, const ScanRequest& request, MalformedRecords& malformed,
            const std::function<void(Chunk)>& emit) const override {
    changes_.scan_.Read(split, request, malformed, emit);
  }

 private:
  const RowChanges& changes_;
};

class RowChanges::Writer : public SinkWriter {
 public:
  Writer(RowChanges& changes, SinkWriter& files) : changes_(changes), files_(files) {}

  void Write(const Chunk& chunk) override {
    changes_.Note(chunk);
    const auto& kinds = static_cast<const arrow::Int32Array&>(*chunk.columns[0]);
    std::vector<int32_t> written;
    for (int32_t row = 0; row < chunk.rows; ++row) {
      if (kinds.Value(row) != kDelete) written.push_back(row);
    }
    const Chunk values{{chunk.columns.begin() + 2, chunk.columns.end()}, chunk.rows};
    if (!written.empty())
      files_.Write(std::ssize(written) == chunk.rows ? values : Take(values, written));
  }
  std::string Finish() override { return ""; }

 private:
  RowChanges& changes_;
  SinkWriter& files_;
};

RowChanges::RowChanges(delta::TablePtr table, const Request& request, const Settings& settings,
                       ThreadPool& pool, MemoryBudget& budget)
    : table_(std::move(table)),
      rewriting_(table_->rewriting),
      pin_(table_->PinFromNow()),
      version_(table_->Existing(true)),
      settings_(settings),
      may_repeat_(request.may_repeat),
      pool_(pool),
      transaction_(NewTransaction(version_, request, settings)),
      scan_(table_->folder(), transaction_.definition, fields(), settings),
      files_(table_->folder(), *transaction_.definition, {.fields = scan_.fields()}, settings,
             true),
      gone_(std::make_unique<Gone>()) {
  files_.Begin("", budget);
  for (int worker = 0; worker < pool.size(); ++worker) writers_.push_back(files_.NewWriter(worker));
}

RowChanges::~RowChanges() = default;

SourcePtr RowChanges::target() const { return std::make_shared<Target>(*this); }

std::unique_ptr<SinkWriter> RowChanges::NewWriter(int worker) {
  return std::make_unique<Writer>(*this, *writers_[worker]);
}

void RowChanges::Note(const Chunk& changes) {
  const auto& kinds = static_cast<const arrow::Int32Array&>(*changes.columns[0]);
  const auto& numbers = static_cast<const arrow::Int64Array&>(*changes.columns[1]);
  const std::scoped_lock lock(mutex_);
  for (int64_t row = 0; row < changes.rows; ++row) {
    const int32_t kind = kinds.Value(row);
    const auto number = static_cast<uint64_t>(numbers.Value(row));
    if (kind == kInsert || (*gone_)[static_cast<int64_t>(number >> TableScan::kRowBits)].addChecked(
                               number % (uint64_t{1} << TableScan::kRowBits))) {
      ++counts_[kind];
    } else if (!may_repeat_) {
      Fail(ErrorKind::kUnsupported, "DELTA_MULTIPLE_SOURCE_ROW_MATCHING_TARGET_ROW_IN_MERGE",
           "Several rows of the source match one of the target, and would each change it. Keep one "
           "source row for each key.");
    }
  }
}

void RowChanges::CopyRest() {
  std::vector<DataFile> files;
  for (auto& [index, rows] : *gone_) {
    const delta::FilePtr& file = transaction_.removes.emplace_back(version_.files[index]);
    if (file->Rows() ==
        rows.cardinality() + (file->deletion_vector ? file->deletion_vector->cardinality : 0))
      continue;
    rows.runOptimize();
    std::string bitmap(rows.getSizeInBytes(), '\0');
    rows.write(bitmap.data());
    files.push_back(scan_.Describe(*file, index, bitmap));
  }
  const ScanRequest request = scan_.Everything(pool_.size());
  const std::vector<Split> splits = scan_.Splits(files, request);
  std::atomic<size_t> next = 0;
  pool_.ParallelFor(pool_.size(), [&](int worker) {
    IgnoredRecords none;
    for (size_t index = next++; index < splits.size(); index = next++) {
      scan_.Read(splits[index], request, none, [&](const Chunk& chunk) {
        if (*cancelled_) FailCancelled();
        if (chunk.rows > 0) writers_[worker]->Write(chunk);
      });
    }
  });
}

void RowChanges::Publish(const std::optional<BatchKey>&, const std::vector<std::string>&) {
  CopyRest();
  std::vector<std::string> results(writers_.size());
  pool_.ParallelFor(pool_.size(),
                    [&](int worker) { results[worker] = writers_[worker]->Finish(); });
  transaction_.adds = ResultLines(results);
  committed_ = transaction_.adds.empty() && transaction_.removes.empty();
  if (committed_) return;

  const bool merges = transaction_.operation.name == "MERGE";
  auto& metrics = transaction_.operation.metrics;
  metrics = {
      {merges ? "numTargetFilesAdded" : "numAddedFiles", std::ssize(transaction_.adds)},
      {merges ? "numTargetFilesRemoved" : "numRemovedFiles", std::ssize(transaction_.removes)},
      {merges ? "numTargetRowsUpdated" : "numUpdatedRows", counts_[kUpdate]},
      {merges ? "numTargetRowsDeleted" : "numDeletedRows", counts_[kDelete]}};
  if (merges) metrics["numTargetRowsInserted"] = counts_[kInsert];
  const delta::Table::Outcome outcome = table_->Commit(transaction_);
  committed_ = outcome != delta::Table::Outcome::kConflict;
  outcome == delta::Table::Outcome::kCommitted
      ? MaintainSoon(table_, settings_)
      : DeleteUncommitted(table_->folder(), transaction_.adds);
}

}  // namespace tailrace
