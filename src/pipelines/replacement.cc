#include "pipelines/replacement.h"

#include "base/log.h"
#include "connectors/delta/maintenance.h"
#include "connectors/delta/table_writer.h"

namespace tailrace::pipelines {

// Publishes into memory. That is enough, since a replacement that is killed starts over.
class Replacement::StagingSink : public Sink {
 public:
  StagingSink(Replacement& owner, const Fields& fields, MemoryBudget& budget)
      : owner_(owner),
        budget_(budget),
        writer_(owner.table_->folder(), *owner.swap_.definition, {.fields = fields},
                owner.settings_, true) {}

  std::string Description() const override {
    return "FullRefresh[" + owner_.table_->folder().Uri() + "]";
  }
  bool Stages() const override { return true; }
  std::optional<SinkRecipe> Recipe() const override { return writer_.recipe(); }
  void Begin(const std::optional<BatchKey>&) override { writer_.Begin("", budget_); }
  std::unique_ptr<SinkWriter> NewWriter(int worker) override { return writer_.NewWriter(worker); }

  void Publish(const std::optional<BatchKey>& batch,
               const std::vector<std::string>& results) override {
    const std::scoped_lock lock(owner_.mutex_);
    if (batch) {
      int64_t& last = owner_.last_batches_.try_emplace(batch->query_id, -1).first->second;
      if (last >= batch->batch_id) return;
      last = batch->batch_id;
    }
    owner_.swap_.adds.append_range(ResultLines(results));
  }

 private:
  Replacement& owner_;
  MemoryBudget& budget_;
  TableWriter writer_;
};

Replacement::Replacement(const std::string& path, const delta::Shape& shape,
                         const Settings& settings)
    : settings_(settings),
      table_(delta::Table::Open(Locate(path, settings.conf))),
      pin_(table_->PinFromNow()) {
  const delta::Table::Version now = table_->Existing(false);
  now.definition->RequireWritable(delta::Definition::Change::kReplaceAll);
  swap_.operation = {"WRITE", {{"mode", "Overwrite"}}};
  swap_.read_version = now.number;
  swap_.read_definition = now.definition;
  swap_.definition = delta::Redefine(now.definition, shape);
  swap_.removes_all = true;
}

Replacement::~Replacement() {
  try {
    if (!committed_) DeleteUncommitted(table_->folder(), swap_.adds);
  } catch (...) {
    Log(LogLevel::kWarning, "Files of an unfinished refresh are left for VACUUM: {}",
        CurrentError().what());
  }
}

std::unique_ptr<Sink> Replacement::OpenSink(const Fields& fields, MemoryBudget& budget) {
  return std::make_unique<StagingSink>(*this, fields, budget);
}

int64_t Replacement::Commit() {
  const std::scoped_lock lock(mutex_);
  delta::Commit added;
  for (const std::string& add : swap_.adds) added.Add(add);
  int64_t rows = 0;
  for (const delta::FilePtr& file : added.adds) rows += file->Rows().value_or(0);
  swap_.operation.metrics = {{"numOutputRows", rows}, {"numFiles", std::ssize(added.adds)}};
  // A commit that throws may still have landed.
  committed_ = true;
  if (table_->Commit(swap_) == delta::Table::Outcome::kConflict) table_->FailConflict();
  MaintainSoon(table_, settings_);
  return rows;
}

}  // namespace tailrace::pipelines
