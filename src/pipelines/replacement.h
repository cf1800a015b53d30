#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "delta/table.h"
#include "plan/sink.h"
#include "runtime/batch_query.h"

namespace tailrace::pipelines {

// New rows, columns and properties for a table. The files are written beside the old ones, and
// readers see the old table until one commit swaps it all. Thread-safe.
class Replacement {
 public:
  Replacement(const std::string& path, const delta::Shape& shape, const Settings& settings);
  // Deletes the files, unless they may have been committed.
  ~Replacement();

  // For one query, which may be a stream that is started again. It must not outlive this.
  std::unique_ptr<Sink> OpenSink(const Fields& fields, MemoryBudget& budget);
  // Returns the number of rows.
  int64_t Commit();

 private:
  class StagingSink;

  const Settings settings_;
  const delta::TablePtr table_;
  const delta::Table::Pin pin_;
  std::mutex mutex_;
  delta::Transaction swap_;
  std::map<std::string, int64_t> last_batches_;  // By query id.
  bool committed_ = false;
};

}  // namespace tailrace::pipelines
