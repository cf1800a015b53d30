#include "pipelines/flow_work.h"

#include <algorithm>

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/strip.h>
#include <arrow/type.h>
#include <nlohmann/json.hpp>

#include "base/uuid.h"
#include "connectors/connectors.h"
#include "session/writes.h"
#include "state/key_groups.h"

namespace tailrace::pipelines {
namespace {

FlowContext ContextOf(const Workplace& place) {
  return {place.plan.definitions, place.plan.flows_of};
}

Work WorkIn(const Json& progress) {
  Work work{std::max<int64_t>(0, progress.at("sink").at("numOutputRows")),
            std::max<int64_t>(1, progress.value("batchDuration", int64_t{0}) * kMicrosPerMilli)};
  for (const Json metrics = progress.value("observedMetrics", Json::object());
       const auto& [name, row] : metrics.items()) {
    if (name.starts_with(ObservationName("")))
      work.observed[name] = row.at("values").get<std::vector<int64_t>>();
  }
  return work;
}

struct Volatility {
  bool calls_python = false;
  bool varies = false;  // With the time, or by chance.

  void Inspect(const plan::Node& node) {
    calls_python |= std::holds_alternative<plan::Apply>(node.operation);
    plan::Node::Operation operation = node.operation;
    plan::ForEachExpr(operation, [&](ExprPtr& expr) { varies |= expr && !IsDeterministic(*expr); });
    for (const plan::NodePtr& input : node.inputs) Inspect(*input);
  }
};

std::string DigestOf(const Source& source) {
  return absl::StrCat(HashKey(absl::StrJoin(source.Splits({}), "\n")), " ");
}

}  // namespace

FlowStream::FlowStream(const Workplace& place, const PlannedFlow& flow, Trigger trigger,
                       Replacement* replacement, std::function<void(const Work&)> on_batch,
                       std::function<void()> on_end)
    : session_(SessionFor(flow.conf, place.owner)) {
  const Target& target = *flow.target;
  const Output& output = *target.output;
  WriteRequest request;
  Usage usage;
  request.define = [&](const Names& names) {
    return DefineFlow(*flow.flow, output, names, ContextOf(place), usage);
  };
  request.spec.output_mode = OutputMode::kAppend;
  request.spec.format = output.IsTable() ? "delta" : output.format;
  request.spec.path = target.path;
  if (!output.IsTable()) request.spec.options = output.properties;
  const std::string own_name = flow.name.substr(flow.name.find('.') + 1);
  request.spec.options.Set("checkpointLocation",
                           place.storage.CheckpointOf(output, own_name, *target.generation).Uri());
  if (replacement != nullptr) {
    request.open_sink = [&](const Fields& fields, bool) {
      return replacement->OpenSink(fields, place.owner.engine().resources().budget);
    };
  }
  session_->queries().Listen([this, on_batch = std::move(on_batch),
                              on_end = std::move(on_end)](const QueryEvent& event) {
    if (event.kind == QueryEvent::Kind::kIdle) return;
    const Json json = Json::parse(event.json());
    if (event.kind == QueryEvent::Kind::kProgress) return on_batch(WorkIn(json.at("progress")));
    if (const Json& text = json.at("exception"); text.is_string()) {
      const std::string condition = json.at("errorClassOnException");
      cause_.emplace(ErrorKind::kExecution, condition,
                     absl::StripPrefix(text.get_ref<const std::string&>(), "[" + condition + "] "));
    }
    on_end();
  });
  query_ = StartStream(*session_, std::move(request), trigger, flow.name);
}

void FlowStream::End(bool abandon) {
  abandon ? query_->Stop() : query_->Drain();
  if (query_->failure()) throw Error(*cause_);
}

ViewRefresh RefreshView(const Workplace& place, const PlannedFlow& flow,
                        const std::atomic<bool>& cancelled) {
  const int64_t began = SystemClock().Now();
  const Target& target = *flow.target;
  const Names names = SessionFor(flow.conf, place.owner)->names();
  Usage usage;
  const plan::Query query = AnalyzeFlow(*flow.flow, *target.output, names, ContextOf(place), usage);
  Volatility volatility;
  volatility.Inspect(*query.root);
  ViewRefresh refresh{.varies = volatility.varies || flow.usage.reads_outside};

  // The inputs are listed before they are read, so a change in between costs one more refresh and
  // is never missed. A Python function can change through what it imports, but not within one
  // update.
  std::string inputs = absl::StrCat(usage.recipe, target.output->text,
                                    SimpleName(*arrow::struct_(target.shape.fields)),
                                    absl::StrJoin(target.shape.partition_by, ","),
                                    volatility.varies || usage.opaque ? NewUuid() : "",
                                    volatility.calls_python ? place.update_id : "");
  for (const Options& options : {names.settings.conf.Redacted(), target.shape.properties}) {
    for (const auto& [key, value] : options.entries()) {
      if (!key.starts_with("spark.tailrace.pipelines."))
        absl::StrAppend(&inputs, key, "=", value, "\n");
    }
  }
  for (const SourcePtr& source : usage.sources) inputs += DigestOf(*source);
  // With the view's own files, so that it is mended if something else has written to it.
  const auto digest = [&] {
    return absl::StrCat(HashKey(inputs), " ",
                        DigestOf(*OpenSource({"delta", {target.path}}, names.settings)));
  };
  if (place.storage.ReadInputs(*target.output) == digest()) return refresh;

  const Resources resources = place.owner.engine().resources();
  Replacement replacement(target.path, target.shape, names.settings);
  const BatchResult result =
      RunBatchQuery(query, names.settings, resources, cancelled,
                    replacement.OpenSink(plan::FieldsOf(query.columns), resources.budget).get());
  Work& work = refresh.work.emplace(replacement.Commit());
  place.storage.WriteInputs(*target.output, digest());
  work.micros = SystemClock().Now() - began;
  for (const Observation& observation : result.observations) {
    if (!observation.name.starts_with(ObservationName(""))) continue;
    std::vector<int64_t>& counts = work.observed[observation.name] = {};
    for (const ArrayPtr& count : observation.row.columns) counts.push_back(IntegerAt(*count, 0));
  }
  return refresh;
}

}  // namespace tailrace::pipelines
