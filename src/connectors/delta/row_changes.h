#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/thread_pool.h"
#include "connectors/delta/table_scan.h"
#include "connectors/delta/table_writer.h"

namespace tailrace {

// One try of a MERGE, UPDATE or DELETE. A query over `target()` says which rows go and which are
// written. The files that lose rows are then copied without them, so the rows that stay never pass
// through the query.
class RowChanges : public Sink {
 public:
  // What the query's first column says of each of its rows. The second is the target's row number,
  // and the rest are the table's columns.
  enum Kind : int32_t { kInsert, kUpdate, kDelete };

  struct Request {
    std::string operation;
    Fields added_fields;      // For schema evolution.
    bool may_repeat = false;  // Whether several rows may name one of the target's.
    bool only_inserts = false;
  };

  RowChanges(delta::TablePtr table, const Request& request, const Settings& settings,
             ThreadPool& pool, MemoryBudget& budget);
  ~RowChanges() override;

  // The table's columns, then `_metadata` and the row's number as hidden ones.
  SourcePtr target() const;
  const Fields& fields() const { return transaction_.definition->fields; }

  std::string Description() const override { return table_->folder().Uri(); }
  bool Stages() const override { return false; }
  void Watch(const std::atomic<bool>& cancelled) override { cancelled_ = &cancelled; }
  std::unique_ptr<SinkWriter> NewWriter(int worker) override;
  void Publish(const std::optional<BatchKey>&, const std::vector<std::string>&) override;

  // After Publish. If not, another writer got in between, and nothing has changed.
  bool committed() const { return committed_; }
  int64_t count(Kind kind) const { return counts_[kind]; }

 private:
  class Target;
  class Writer;
  struct Gone;

  void Note(const Chunk& changes);
  void CopyRest();

  const delta::TablePtr table_;
  const std::unique_lock<std::mutex> rewriting_;
  const delta::Table::Pin pin_;
  const delta::Table::Version version_;
  const Settings settings_;
  const bool may_repeat_;
  ThreadPool& pool_;
  const std::atomic<bool>* cancelled_ = nullptr;
  delta::Transaction transaction_;
  const TableScan scan_;
  TableWriter files_;
  std::vector<std::unique_ptr<SinkWriter>> writers_;  // By worker.

  std::mutex mutex_;
  std::unique_ptr<Gone> gone_;
  std::array<int64_t, 3> counts_{};
  bool committed_ = false;
};

}  // namespace tailrace
