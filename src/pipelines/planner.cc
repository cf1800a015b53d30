#include "pipelines/planner.h"

#include <algorithm>

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include "connectors/connectors.h"
#include "connectors/delta/table_writer.h"
#include "pipelines/table_schema.h"
#include "plan/optimizer.h"
#include "plan/streaming_rules.h"
#include "runtime/physical_plan.h"

namespace tailrace::pipelines {
namespace {

using Refresh = Target::Refresh;

// Ends the analysis of a flow whose input has a problem that is already noted.
constexpr const char* kBadInput = "BAD_INPUT";
constexpr size_t kMaxChain = 100;

void RequireKindOfQuery(const Output& output, bool streaming) {
  const bool wants_stream = output.kind == Kind::kStreamingTable || output.kind == Kind::kSink;
  if (streaming == wants_stream || output.kind == Kind::kTemporaryView) return;
  if (wants_stream) {
    FailAnalysis("INVALID_FLOW_QUERY_TYPE.BATCH_RELATION_FOR_STREAMING_TABLE",
                 "The {} {} needs a streaming query. Read its input with STREAM or readStream.",
                 output.KindName(), output.Key());
  }
  FailAnalysis(
      output.kind == Kind::kView
          ? "INVALID_FLOW_QUERY_TYPE.STREAMING_RELATION_FOR_PERSISTED_VIEW"
          : "INVALID_FLOW_QUERY_TYPE.STREAMING_RELATION_FOR_MATERIALIZED_VIEW",
      "The {} {} cannot read a stream. Drop STREAM or readStream, or make it a streaming table.",
      output.KindName(), output.Key());
}

// Plans each table when it is first read, which puts the flows in order.
class Planner {
 public:
  Planner(Plan& plan, const Options& conf, Session& owner)
      : plan_(plan), problems_(plan.definitions.problems), conf_(conf), owner_(owner) {}

  void AttachFlows() {
    std::map<std::string, const Flow*> by_name;
    for (const Flow& flow : plan_.definitions.flows) {
      problems_.Check(flow.origin, [&] {
        const Output* target = plan_.definitions.Find(flow.target, flow.database);
        if (target == nullptr) {
          FailAnalysis("PIPELINE_FLOW_TARGET_NOT_FOUND",
                       "The flow `{}` writes to `{}`, which the pipeline does not define.",
                       flow.name.back(), absl::StrJoin(flow.target, "."));
        }
        std::vector<const Flow*>& flows = plan_.flows_of[target->Key()];
        flows.push_back(&flow);
        if (flows.size() > 1 && (target->IsView() || target->kind == Kind::kMaterializedView)) {
          FailAnalysis("MATERIALIZED_VIEW_WITH_MULTIPLE_QUERIES",
                       "The {} {} can have only one query.", target->KindName(), target->Key());
        }
        const auto [other, is_new] = by_name.try_emplace(NameOf(flow, *target), &flow);
        if (!is_new) {
          FailAnalysis("PIPELINE_DUPLICATE_IDENTIFIERS.FLOW",
                       "The flow {} is already defined, at {}.", other->first,
                       other->second->origin.Text());
        }
      });
    }
    for (const auto& [key, output] : plan_.definitions.outputs) {
      if (plan_.flows_of.contains(key)) continue;
      problems_.Add(output.origin, Error(ErrorKind::kAnalysis, "PIPELINE_DATASET_WITHOUT_FLOW",
                                         "No query or flow writes to " + key + "."));
    }
  }

  void PlanAll() {
    for (const auto& [key, output] : plan_.definitions.outputs) {
      if (problems_.full()) return;
      Visit(output);
      if (output.kind == Kind::kView) plan_.stored_views.push_back(&output);
    }
  }

 private:
  static std::string NameOf(const Flow& flow, const Output& target) {
    if (flow.name == flow.target) return target.Key();
    if (flow.name.size() > 1)
      FailAnalysis("MULTIPART_FLOW_NAME_NOT_SUPPORTED", "The name of a flow has one part.");
    return KeyOf(flow.name, target.table.database);
  }

  // Returns whether the dataset is sound.
  bool Visit(const Output& output) {
    if (const auto known = sound_.find(&output); known != sound_.end()) return known->second;
    const std::string key = output.Key();
    if (std::ranges::contains(path_, key)) {
      FailAnalysis("PIPELINE_CYCLE", "Tables read each other in a circle: {} -> {}.",
                   absl::StrJoin(std::ranges::find(path_, key), path_.end(), " -> "), key);
    }
    if (path_.size() >= kMaxChain)
      FailAnalysis("PIPELINE_TOO_LARGE", "A chain of tables may be {} long at most.", kMaxChain);
    path_.push_back(key);
    bool sound = true;
    std::vector<Fields> given;
    for (const Flow* flow : plan_.flows_of.at(key))
      sound &= PlanFlow(*flow, output, given.emplace_back());
    path_.pop_back();
    sound = sound && problems_.Check(output.origin, [&] {
      if (output.IsTable()) PlanTable(plan_.targets.at(key), given);
      if (output.kind == Kind::kSink) CheckSink(output, given);
    });
    return sound_[&output] = sound;
  }

  Fields FieldsOf(const Output& table, const Output& reader) {
    if (!Visit(table)) FailAnalysis(kBadInput, "");
    const Target& target = plan_.targets.at(table.Key());
    if (target.refresh != Refresh::kNone) return target.shape.fields;
    if (target.stored) return target.stored->fields;
    if (!reader.IsView() && plan_.targets.at(reader.Key()).refresh != Refresh::kNone) {
      FailAnalysis("TABLE_OR_VIEW_NOT_FOUND", "{} has not been built yet. Refresh it too.",
                   table.Key());
    }
    return target.shape.fields;
  }

  bool PlanFlow(const Flow& flow, const Output& output, Fields& fields) {
    const FlowContext context{plan_.definitions, plan_.flows_of,
                              [&](const Output& table) { return FieldsOf(table, output); }};
    PlannedFlow planned{&flow, nullptr, NameOf(flow, output), Overlay(conf_, flow.conf)};
    plan::Query query;
    try {
      // The settings of the views that it reads apply to the whole flow.
      for (Options used; used != planned.conf;) {
        used = planned.conf;
        planned.usage = Usage();
        query =
            AnalyzeFlow(flow, output, SessionFor(used, owner_)->names(), context, planned.usage);
        planned.conf = Overlay(Overlay(used, planned.usage.view_conf), flow.conf);
      }
    } catch (...) {
      if (const Error error = CurrentError(); error.condition() != kBadInput)
        problems_.AddUnresolved(flow.origin, error);
      return false;
    }
    fields = plan::FieldsOf(query.columns);
    return problems_.Check(flow.origin, [&] {
      RequireKindOfQuery(output, query.root->streaming);
      if (output.IsView()) return;
      const Settings settings = Conf(planned.conf).settings();
      query = plan::Optimize(query, settings, false);
      if (query.root->streaming) plan::CheckStreamingRules(*query.root, OutputMode::kAppend);
      const PhysicalPlan runnable(query, OutputMode::kAppend, settings, 1);
      planned.target = &plan_.targets.at(output.Key());
      // An open source would keep VACUUM from its table.
      planned.usage.sources.clear();
      plan_.flows.push_back(std::move(planned));
    });
  }

  void PlanTable(Target& target, const std::vector<Fields>& given) const {
    const Output& output = *target.output;
    const bool keeps = target.stored && target.KeepsRows() && target.refresh != Refresh::kNone;
    target.shape.fields = TableFields(output, keeps ? target.stored->fields : Fields(), given);
    target.shape.partition_by = PartitionColumns(output, target.shape.fields);
    target.shape.properties = output.properties;
    if (keeps && target.shape.partition_by != target.stored->partition_by) {
      FailAnalysis("CANNOT_UPDATE_PARTITION_COLUMNS",
                   "{} is partitioned by ({}). To change that, refresh it in full.", output.Key(),
                   absl::StrJoin(target.stored->partition_by, ", "));
    }
    // Making these checks that Delta can hold the table, and that each flow's rows can go into it.
    const delta::DefinitionPtr definition = delta::Redefine(target.stored, target.shape);
    const Settings settings = Conf(conf_).settings();
    for (const Fields& fields : given) {
      const TableWriter writer(Locate(target.path, settings.conf), *definition, {.fields = fields},
                               settings, true);
    }
  }

  // Opening a sink for a batch writes nothing. One that connects to a broker is left for its flow.
  void CheckSink(const Output& sink, const std::vector<Fields>& given) const {
    if (sink.format == "kafka" || sink.format == "eventhubs") return;
    for (const Fields& fields : given) {
      const WriteSpec spec{
          sink.format,      sink.properties.Get("path", ""), fields, {}, sink.properties, {},
          SaveMode::kIgnore};
      OpenSink(spec, Conf(conf_).settings(), owner_.engine().resources().budget);
    }
  }

  Plan& plan_;
  Problems& problems_;
  const Options& conf_;
  Session& owner_;
  std::map<const Output*, bool> sound_;
  std::vector<std::string> path_;
};

}  // namespace

Plan::Plan(const Graph& graph, const UpdateRequest& request, Session& owner,
           const StorageFolder& storage)
    : definitions(graph.definitions()) {
  // What is missing because it did not parse would be reported again by all that reads it.
  definitions.problems.ThrowIfAny();
  if (definitions.outputs.empty() && definitions.flows.empty())
    FailAnalysis("RUN_EMPTY_PIPELINE", "The pipeline defines no table, view or sink.");
  Planner planner(*this, graph.conf(), owner);
  planner.AttachFlows();
  definitions.problems.ThrowIfAny();
  targets = FindTargets(definitions, graph.database(), request,
                        SessionFor(graph.conf(), owner)->names(), storage);
  planner.PlanAll();
  definitions.problems.ThrowIfAny();
}

std::unique_ptr<Session> SessionFor(const Options& conf, Session& owner) {
  auto session = std::make_unique<Session>(owner.engine());
  for (const auto& [key, value] : conf.entries()) session->conf().Set(key, value, true);
  session->Inherit(owner);
  return session;
}

}  // namespace tailrace::pipelines
