// Batch and streaming writes, to a path or to a catalog table.
#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "session/session.h"

namespace tailrace {

struct WriteRequest {
  ast::RelationPtr input;
  // Its `fields` are filled in from the input. An empty format means the table's, or the default.
  WriteSpec spec;
  ast::Name table;  // Empty for a write to a path.
  // An insert needs the table to exist, and keeps its columns. By name, it may leave some out.
  enum class Insert : uint8_t { kNo, kByPosition, kByName } insert = Insert::kNo;
  // For a stream whose sink is not a format. `sorted` says that the order of the rows matters.
  std::function<std::unique_ptr<Sink>(const Fields& fields, bool sorted)> open_sink;
  // For a stream: takes the place of `input`.
  std::function<plan::Query(const Names&)> analyze;
};

std::vector<Observation> WriteBatch(Session& session, WriteRequest request,
                                    const std::atomic<bool>& cancelled);

QueryPtr StartStream(Session& session, WriteRequest request, Trigger trigger,
                     const std::optional<std::string>& name);

// CREATE TABLE with no query. With no fields, the table is whatever is at the spec's path.
void CreateTable(Session& session, const ast::Name& table, WriteSpec spec);

}  // namespace tailrace
