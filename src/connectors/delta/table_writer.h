#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "connectors/file/data_files.h"
#include "delta/actions.h"

namespace tailrace {

// Writes rows as a table's files. Columns are matched by name and cast, and NOT NULL is enforced.
// Its writers' results are add actions.
class TableWriter {
 public:
  TableWriter(const Location& table, const delta::Definition& definition, const WriteSpec& spec,
              const Settings& settings, bool data_change);

  // Starts a batch, whose files have `tag` in their names.
  void Begin(const std::string& tag, MemoryBudget& budget);
  std::unique_ptr<SinkWriter> NewWriter(int worker);
  // For OpenTableWriters.
  const SinkRecipe& recipe() const { return recipe_; }

 private:
  SinkRecipe recipe_;
  DataLayout layout_;
  const std::function<Chunk(const Chunk&)> conform_;
  std::optional<DataFiles> files_;
};

// A host's part of a sink that writes through a TableWriter. It never reads or writes the log.
std::unique_ptr<Sink> OpenTableWriters(const WriteSpec& spec, const Settings& settings,
                                       MemoryBudget& budget);

// Deletes the files of add actions that will never be committed.
void DeleteUncommitted(const Location& table, const std::vector<std::string>& adds);

}  // namespace tailrace
