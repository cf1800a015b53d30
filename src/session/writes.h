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
  // For a stream: takes the place of `input`, with a catalog to look its names up in.
  std::function<plan::Definition(const Names&)> define;
};

std::vector<Observation> WriteBatch(Session& session, WriteRequest request,
                                    const std::atomic<bool>& cancelled);

QueryPtr StartStream(Session& session, WriteRequest request, Trigger trigger,
                     const std::optional<std::string>& name);

// Casts a query's columns to those of a table, which `label` names in errors.
plan::Query CastToTable(const plan::Query& query, const Fields& fields, WriteRequest::Insert insert,
                        const std::string& label, const Settings& settings);

// CREATE TABLE with no query. With no fields, the table is whatever is at the spec's path.
void CreateTable(Session& session, const ast::Name& table, WriteSpec spec);

}  // namespace tailrace
