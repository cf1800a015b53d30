#include "host/hosted_query.h"

#include "cluster/plan_record.h"
#include "connectors/connectors.h"
#include "plan/optimizer.h"
#include "python/interpreter.h"
#include "session/function_sinks.h"
#include "session/writes.h"

namespace tailrace::host {

HostedQuery::HostedQuery(Resources resources, Share share, Peers::Post post)
    : resources_(resources), peers_(share, std::move(post)) {}

std::string HostedQuery::Open(cluster::OpenQuery open, const std::string& import_path) {
  open.conf.Set(python::kPathKey, import_path + open.conf.Get(python::kPathKey, ""));
  const Settings settings(open.conf);
  query_ = cluster::AnalyzeRecord(open.plan, settings, [this, settings](const plan::Query& query) {
    return RunBatchQuery(query, settings, resources_, cancelled_).chunks;
  });
  if (open.table_fields)
    query_ = CastToTable(query_, *open.table_fields, WriteRequest::Insert::kNo, "", settings);
  query_ = plan::Optimize(query_, settings, open.rejects.has_value());

  const Share share = peers_.share();
  if (open.state_folder) state_folder_ = Locate(*open.state_folder, settings.conf);
  physical_.emplace(query_, open.mode, settings, resources_.workers() * share.count);
  states_.emplace(physical_->stateful, state_folder_, settings.conf, resources_, share);
  Checkpoint none(std::nullopt);
  inputs_ = OpenInputs(physical_->streams, none, resources_, {[] {}, cancelled_, cancelled_},
                       StreamRole::kHost, share);
  if (open.output) output_ = OpenWriters(*open.output, settings);
  if (open.rejects) rejects_ = OpenWriters(*open.rejects, settings);
  const QueryParts parts{query_,        *physical_,     *states_,      inputs_,
                         output_.get(), rejects_.get(), state_folder_, cancelled_};
  executor_ = MakeLocalExecutor(parts, resources_, &peers_);
  return cluster::OutlineOf(parts);
}

std::unique_ptr<Sink> HostedQuery::OpenWriters(SinkRecipe recipe, const Settings& settings) {
  if (!recipe.spec.settled) recipe.spec.settled.emplace();
  std::unique_ptr<Sink> sink =
      recipe.function ? OpenForeachSink(recipe.function, recipe.spec.fields, settings)
                      : OpenSink(recipe.spec, Settings(recipe.conf), resources_.budget);
  sink->Watch(cancelled_);
  return sink;
}

cluster::Restored HostedQuery::Restore(const SavedStates& states) {
  const int64_t next_timer = executor_->Restore(states);
  return {states_->CountKeys(), next_timer};
}

BatchOutcome HostedQuery::Run(const cluster::RunBatch& run) {
  for (const auto& input : inputs_)
    input->Prepare(run.order.starts.at(input->id()), run.order.plan);
  for (size_t i = 0; i < physical_->tables.size(); ++i) {
    ScanOperator& table = *physical_->tables[i];
    table.SetSplits(run.tables.at(i), table.ShareOf(peers_.share()));
  }
  return executor_->Run(run.order);
}

void HostedQuery::Cancel() {
  cancelled_ = true;
  peers_.Cancel();
}

}  // namespace tailrace::host
