// The tables and sinks that an update writes, as it finds them.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "delta/definition.h"
#include "pipelines/storage_folder.h"
#include "pipelines/update_request.h"

namespace tailrace::pipelines {

struct Target {
  enum class Refresh : uint8_t { kNone, kIncremental, kFull };

  const Output* output;
  Refresh refresh = Refresh::kIncremental;
  std::string path;             // Of a table.
  delta::DefinitionPtr stored;  // Null if there is no table yet.
  std::optional<Generation> generation;
  delta::Shape shape;  // What the table is to be, once it is planned.

  // Whether the rows that it has now stay.
  bool KeepsRows() const {
    return output->kind == Kind::kStreamingTable && refresh != Refresh::kFull;
  }
};
using Targets = std::map<std::string, Target>;

// Looks up each table and sink, and decides how the update refreshes it. That includes finishing a
// full refresh that was killed. It changes nothing.
Targets FindTargets(Definitions& definitions, const std::string& database,
                    const UpdateRequest& request, const Names& names, const StorageFolder& storage);

// Creates the table, or gives it its new columns and properties, and gives the target a generation.
// For a table that is refreshed in full, that is the one that it will have.
void Prepare(Target& target, Session& session, const StorageFolder& storage);

}  // namespace tailrace::pipelines
