#include "runtime/progress.h"

#include <cmath>

#include <arrow/array/array_nested.h>
#include <arrow/type.h>
#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/secrets.h"
#include "formats/json_encoder.h"

namespace tailrace {
namespace {

int64_t Millis(int64_t micros) { return (micros + kMicrosPerMilli / 2) / kMicrosPerMilli; }

template <typename T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

void AddRates(int64_t rows, const Progress& progress, Json& json) {
  const auto per_second = [&](int64_t micros) {
    return micros <= 0
               ? 0
               : std::round(1e7 * static_cast<double>(rows) / static_cast<double>(micros)) / 10;
  };
  json["numInputRows"] = rows;
  json["inputRowsPerSecond"] = per_second(progress.since_previous);
  json["processedRowsPerSecond"] = per_second(progress.duration);
}

Json EventTimeJson(const Progress& progress) {
  Json json = Json::object();
  if (const WatermarkOperator::Seen& seen = progress.event_times; seen.count > 0) {
    json["avg"] = IsoTime(static_cast<int64_t>(seen.sum / seen.count));
    json["max"] = IsoTime(seen.latest);
    json["min"] = IsoTime(seen.earliest);
  }
  if (progress.watermark) json["watermark"] = IsoTime(*progress.watermark);
  return json;
}

Json StateJson(const Progress::State& state, const Progress& progress) {
  Json json;
  json["operatorName"] = state.name;
  json["numRowsTotal"] = state.total;
  json["numRowsUpdated"] = state.updated;
  json["numRowsRemoved"] = state.removed;
  // Operators run interleaved, a chunk at a time, so they have no times of their own.
  json["allUpdatesTimeMs"] = 0;
  json["allRemovalsTimeMs"] = 0;
  json["commitTimeMs"] = Millis(progress.state_commit);
  json["memoryUsedBytes"] = state.memory_bytes;
  json["numRowsDroppedByWatermark"] = state.dropped;
  json["numShufflePartitions"] = progress.workers;
  json["numStateStoreInstances"] = progress.workers;
  json["customMetrics"]["usesRocksDB"] = state.spilled ? 1 : 0;
  return json;
}

// The shape that Spark Connect gives a row.
Json ObservationJson(const Observation& observation) {
  static const JsonEncoder kEncoder({{"ignoreNullFields", "false"}}, {});
  Json values = Json::array();
  for (const ArrayPtr& column : observation.row.columns) {
    std::string text;
    kEncoder.Append(*column, 0, text);
    values.push_back(Json::parse(text));
  }
  return {{"values", values}, {"schema", TypeToJson(*arrow::struct_(observation.fields))}};
}

void DescribeStreams(const Operator& op, const PhysicalPlan& plan, std::string& text) {
  for (const ScanOperator* scan : plan.streams) {
    if (scan == &op) text.append(text.empty() ? "" : " and ").append(scan->source()->Description());
  }
  for (const OperatorPtr& input : op.inputs) DescribeStreams(*input, plan, text);
}

}  // namespace

std::string IsoTime(int64_t micros) {
  return absl::FormatTime("%E4Y-%m-%dT%H:%M:%E3SZ", absl::FromUnixMicros(micros),
                          absl::UTCTimeZone());
}

int64_t Progress::input_rows() const {
  int64_t rows = 0;
  for (const Source& source : sources) rows += source.rows;
  return rows;
}

void Progress::Measure(const PhysicalPlan& plan, const Figures& figures) {
  output_rows = figures.output_rows;
  for (size_t i = 0; i < plan.watermarks.size(); ++i) {
    const WatermarkOperator& op = *plan.watermarks[i];
    const WatermarkOperator::Seen& seen = figures.event_times[i];
    if (event_times.count == 0) event_times = seen;
    too_far_ahead += seen.too_far_ahead;
    EventClock& clock = clocks.emplace_back(op.time().name, "", *op.time().delay_micros);
    DescribeStreams(op, plan, clock.sources);
    if (seen.count > 0) clock.newest = seen.latest;
  }
  // Spark lists operators from the top of the plan down.
  states.assign(figures.states.rbegin(), figures.states.rend());
  hosts = figures.hosts;
}

std::string ProgressJson(const QueryIdentity& query, const Progress& progress) {
  Json json;
  json["id"] = query.id;
  json["runId"] = query.run_id;
  json["name"] = OrNull(query.name);
  json["timestamp"] = IsoTime(progress.timestamp);
  json["batchId"] = progress.batch_id;
  json["batchDuration"] = Millis(progress.duration);
  AddRates(progress.input_rows(), progress, json);
  for (const auto& [phase, micros] : progress.phases) json["durationMs"][phase] = Millis(micros);
  json["durationMs"]["triggerExecution"] = Millis(progress.duration);
  json["eventTime"] = EventTimeJson(progress);
  json["stateOperators"] = Json::array();
  for (const Progress::State& state : progress.states) {
    json["stateOperators"].push_back(StateJson(state, progress));
  }
  json["sources"] = Json::array();
  for (const Progress::Source& source : progress.sources) {
    Json& entry = json["sources"].emplace_back();
    entry["description"] = Redact(source.description);
    entry["startOffset"] = OrNull(source.start);
    entry["endOffset"] = OrNull(source.end);
    entry["latestOffset"] = OrNull(source.latest);
    AddRates(source.rows, progress, entry);
    if (!source.metrics.empty()) entry["metrics"] = source.metrics;
  }
  Json& sink = json["sink"];
  sink["description"] = Redact(progress.sink);
  sink["numOutputRows"] = progress.output_rows;
  // Of the maps that PySpark passes on to users, this is the one that every query has.
  Json& metrics = sink["metrics"];
  metrics["numLateRows"] = std::to_string(progress.rejected[0]);
  metrics["numNullEventTimeRows"] = std::to_string(progress.rejected[1]);
  metrics["numMalformedRows"] = std::to_string(progress.rejected[2]);
  metrics["numFutureRows"] = std::to_string(progress.too_far_ahead);
  if (!progress.async_tracking.empty()) metrics["asyncProgressTracking"] = progress.async_tracking;
  for (const Observation& observation : progress.observations) {
    json["observedMetrics"][observation.name] = ObservationJson(observation);
  }
  return ToText(json);
}

}  // namespace tailrace
