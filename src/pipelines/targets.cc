#include "pipelines/targets.h"

#include <set>

#include "delta/table.h"
#include "session/writes.h"
#include "sql/parser.h"

namespace tailrace::pipelines {
namespace {

using Refresh = Target::Refresh;

delta::TablePtr OpenTable(const Target& target, const Names& names) {
  return delta::Table::Open(Locate(target.path, names.settings.conf));
}

void LookUp(Target& target, const Names& names, const StorageFolder& storage) {
  const Output& output = *target.output;
  if (output.kind == Kind::kSink) return void(target.generation = storage.Newest(output));
  const auto entry = names.warehouse.Find(output.table);
  target.path = names.warehouse.PathOf(output.table, entry.value_or(TableEntry()));
  if (!entry) return;
  if (entry->format != "delta") {
    FailAnalysis(
        "TABLE_OR_VIEW_ALREADY_EXISTS",
        "{} exists as {}, and a pipeline's tables are Delta. Drop it, or use another name.",
        output.Key(), entry->format);
  }
  target.stored = OpenTable(target, names)->Newest(false).definition;
  if (const auto text =
          target.stored ? target.stored->properties.Get(Generation::kProperty) : std::nullopt)
    target.generation = Generation{*text};
}

std::set<std::string> Named(const std::vector<std::string>& names, const Definitions& definitions,
                            const std::string& database) {
  std::set<std::string> keys;
  for (const std::string& name : names) {
    const Output* output = definitions.Find(sql::ParseTableName(name), database);
    if (output == nullptr || output->IsView())
      FailAnalysis("TABLE_OR_VIEW_NOT_FOUND", "The pipeline has no table `{}` to refresh.", name);
    keys.insert(output->Key());
  }
  return keys;
}

// A table whose rows these checkpoints do not account for would get its rows twice, or lose them.
void RequireOwned(const Target& target, const StorageFolder& storage) {
  const Output& output = *target.output;
  if (!target.stored || target.refresh != Refresh::kIncremental) return;
  if (target.generation ? storage.Has(output, *target.generation)
                        : output.kind == Kind::kStreamingTable)
    return;
  FailAnalysis("PIPELINE_TABLE_NOT_OWNED",
               "{} exists, and {} has no record of it: something else made it, or the storage has "
               "been moved or deleted. To replace its rows, refresh it in full.",
               output.Key(), storage.root().Name());
}

}  // namespace

Targets FindTargets(Definitions& definitions, const std::string& database,
                    const UpdateRequest& request, const Names& names,
                    const StorageFolder& storage) {
  const std::set<std::string> some = Named(request.refresh, definitions, database);
  const std::set<std::string> full = Named(request.full_refresh, definitions, database);
  const RefreshNote note = storage.ReadRefreshNote();
  const bool is_retry = !request.attempts_id.empty() && note.attempts_id == request.attempts_id;
  Targets targets;
  for (const auto& [key, output] : definitions.outputs) {
    if (output.IsView()) continue;
    Target& target = targets[key];
    target.output = &output;
    definitions.problems.Check(output.origin, [&] {
      LookUp(target, names, storage);
      const bool resettable = output.properties.GetBool("pipelines.reset.allowed", true);
      if (full.contains(key) && !resettable) {
        FailAnalysis("TABLE_NOT_RESETTABLE",
                     "{} has pipelines.reset.allowed off, so it cannot be refreshed in full.", key);
      }
      const auto noted = note.replaces.find(key);
      const bool unfinished = noted != note.replaces.end() && (is_retry || !note.given_up) &&
                              noted->second == target.generation.value_or(Generation()).text;
      const bool asked = !is_retry && (full.contains(key) || request.full_refresh_all);
      // A table that does not exist is built from the start anyway.
      if ((asked || unfinished) && resettable && (target.stored || output.kind == Kind::kSink)) {
        target.refresh = Refresh::kFull;
      } else if (some.size() + full.size() > 0 && !some.contains(key) && !full.contains(key)) {
        target.refresh = Refresh::kNone;
      }
      RequireOwned(target, storage);
    });
  }
  return targets;
}

void Prepare(Target& target, Session& session, const StorageFolder& storage) {
  const Output& output = *target.output;
  const bool is_full = target.refresh == Refresh::kFull;
  const bool is_new = output.IsTable() && !target.stored;
  if (is_full || is_new || !target.generation)
    target.generation = storage.Begin(output, !is_full && !is_new);
  if (!output.IsTable()) return;
  target.shape.properties.Set(Generation::kProperty, target.generation->text);
  if (is_full || (!is_new && !target.KeepsRows())) return;

  const Names names = session.names();
  if (is_new) {
    names.warehouse.CreateDatabase(output.table.database);
    const WriteSpec spec{.format = "delta",
                         .fields = target.shape.fields,
                         .partition_by = target.shape.partition_by,
                         .options = {{"overwriteSchema", "true"}},
                         .save_mode = SaveMode::kOverwrite,
                         .properties = target.shape.properties};
    return CreateTable(session, {output.table.database, output.table.table}, spec);
  }
  const delta::DefinitionPtr changed = delta::Redefine(target.stored, target.shape);
  if (changed == target.stored) return;
  const delta::TablePtr table = OpenTable(target, names);
  if (table->Commit({.operation = delta::Operation{"UPDATE SCHEMA"},
                     .read_definition = target.stored,
                     .definition = changed}) == delta::Table::Outcome::kConflict)
    table->FailConflict();
}

}  // namespace tailrace::pipelines
