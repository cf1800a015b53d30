#include "monitor/api.h"

#include <cmath>

#include <nlohmann/json.hpp>

#include "base/json.h"
#include "base/secrets.h"
#include "monitor/stall.h"
#include "plan/explain_stages.h"

namespace tailrace::monitor {
namespace {

template <typename T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json Time(std::optional<int64_t> micros) { return OrNull(micros.transform(IsoTime)); }

Json Millis(std::optional<int64_t> micros) {
  return micros ? Json(static_cast<double>(*micros) / kMicrosPerMilli) : Json();
}

Json Rate(std::optional<double> rate) {
  return rate ? Json(std::round(*rate * 100) / 100) : Json();
}

Json MillisPerBatch(int64_t micros, const Tally& tally) {
  return tally.batches > 0 ? Millis(micros / tally.batches) : Json();
}

Json CountsJson(const Tally& tally) {
  return {{"batches", tally.batches},
          {"inputRows", tally.input_rows},
          {"outputRows", tally.output_rows},
          {"lateRows", tally.late_rows},
          {"nullEventTimeRows", tally.null_time_rows},
          {"malformedRows", tally.malformed_rows},
          {"futureRows", tally.future_rows}};
}

Json SpeedsJson(const Tally& tally) {
  return {{"inputRate", Rate(tally.InputRate())},
          {"processRate", Rate(tally.ProcessRate())},
          {"batchDurationMs", MillisPerBatch(tally.busy, tally)},
          {"maxBatchDurationMs", tally.batches > 0 ? Millis(tally.longest_batch) : Json()}};
}

Json LevelsJson(const Tally& tally) {
  Json json = {{"watermarkLagMs", Millis(tally.watermark_lag)},
               {"stateRows", OrNull(tally.state_rows)},
               {"stateBytes", OrNull(tally.state_bytes)}};
  for (size_t i = 0; i < kBacklogUnits.size(); ++i)
    json["backlog"][kBacklogUnits[i]] = OrNull(tally.backlog[i]);
  return json;
}

Json ErrorJson(int64_t time, const std::string& message) {
  return {{"time", IsoTime(time)}, {"message", message}};
}

void AddParts(const RunSummary& run, int64_t now, Json& json) {
  json["sources"] = json["watermarks"] = json["stateOperators"] = json["workers"] = Json::array();
  json["sink"] = nullptr;
  if (!run.latest) return;
  for (size_t i = 0; i < run.sources.size(); ++i) {
    json["sources"].push_back({{"description", run.latest->sources[i].description},
                               {"rows", run.sources[i].rows},
                               {"lastRowsAt", Time(run.sources[i].last_rows_at)}});
  }
  for (const RunSummary::EventClock& clock : run.clocks) {
    json["watermarks"].push_back({{"column", clock.column},
                                  {"source", clock.sources},
                                  {"delayMs", Millis(clock.delay)},
                                  {"newestEvent", Time(clock.newest)},
                                  {"holdsBack", run.active() && HoldsWatermark(run, clock, now)}});
  }
  for (const Progress::State& state : run.latest->states) {
    json["stateOperators"].push_back({{"name", state.name},
                                      {"rows", state.total},
                                      {"bytes", state.memory_bytes},
                                      {"usesRocksDB", state.spilled}});
  }
  for (size_t i = 0; i < run.hosts.size(); ++i) {
    const Figures::Host& host = run.hosts[i];
    json["workers"].push_back({{"worker", i},
                               {"node", host.node},
                               {"inputRows", host.input_rows},
                               {"exchangedRows", host.exchanged_rows},
                               {"bytesSent", host.bytes_sent},
                               {"processRate", Rate(run.RateOf(i))},
                               {"stateKeys", host.state_keys},
                               {"stateBytes", host.state_bytes},
                               {"skew", Rate(run.SkewOf(host))}});
  }
  json["sink"] = run.latest->sink;
}

Json SummaryJson(const QuerySummary& query, int64_t now) {
  const RunSummary& run = query.run;
  const std::optional<Stall> stall = ExplainStall(run, now);
  const std::optional<DatedError>& error = query.last_error;
  Json json = {{"id", run.identity.id},
               {"runId", run.identity.run_id},
               {"name", OrNull(run.identity.name)},
               {"state", StateOf(run)},
               {"startedAt", IsoTime(run.started_at)},
               {"endedAt", run.active() ? Json() : Time(run.activity_since)},
               {"triggerIntervalMs", Millis(run.trigger_interval)},
               {"batchId", OrNull(run.last_batch_id)},
               {"watermark", Time(run.watermark)},
               {"lastOutputAt", Time(run.last_output_at)},
               {"stall", stall ? Json{{"cause", stall->cause}, {"explanation", stall->explanation}}
                               : Json()},
               {"restarts", query.restarts},
               {"failures", query.failures},
               {"lastError", error ? ErrorJson(error->time, error->message) : Json()},
               {"totals", CountsJson(query.totals)}};
  json.update(SpeedsJson(query.recent));
  json.update(LevelsJson(run.levels));
  AddParts(run, now, json);
  return json;
}

Json FlowJson(const pipelines::FlowStatus& flow) {
  Json expectations = Json::array();
  for (const pipelines::ExpectationCount& count : flow.expectations) {
    expectations.push_back({{"name", count.name},
                            {"action", count.action},
                            {"passed", count.passed},
                            {"failed", count.failed}});
  }
  return {{"name", flow.name},
          {"target", flow.target},
          {"kind", flow.kind},
          {"inputs", flow.inputs},
          {"state", flow.state},
          {"rows", flow.rows},
          {"busyMs", Millis(flow.busy_micros)},
          {"retries", flow.retries},
          {"error", flow.error.empty() ? Json() : Json(flow.error)},
          {"expectations", expectations}};
}

Json PipelineJson(const pipelines::PipelineStatus& pipeline) {
  Json json = {{"name", pipeline.name},
               {"storage", pipeline.storage},
               {"continuous", pipeline.continuous},
               {"active", pipeline.active},
               {"startedAt", IsoTime(pipeline.started_micros)},
               {"flows", Json::array()}};
  for (const pipelines::FlowStatus& flow : pipeline.flows) json["flows"].push_back(FlowJson(flow));
  return json;
}

Json RetriesJson(const Retries& retries) {
  Json json = {{"made", retries.made},
               {"limit", OrNull(retries.most)},
               {"nextAt", Time(retries.next_at)},
               {"failures", Json::array()}};
  for (const auto& [time, message] : retries.failures)
    json["failures"].push_back(ErrorJson(time, message));
  return json;
}

void RedactTexts(Json& json) {
  if (json.is_string()) json = Redact(json.get_ref<const std::string&>());
  if (!json.is_structured()) return;
  for (Json& part : json) RedactTexts(part);
}

std::string Published(Json json) {
  RedactTexts(json);
  return ToText(json);
}

Json PointJson(const TimeSeries::Point& point) {
  Json json = {{"time", point.time / kMicrosPerSecond}};
  json.update(CountsJson(point.tally));
  json.update(SpeedsJson(point.tally));
  json.update(LevelsJson(point.tally));
  for (size_t i = 0; i < kPhases.size(); ++i)
    json["operationMs"][kPhases[i]] = MillisPerBatch(point.tally.phases[i], point.tally);
  return json;
}

// Adds each value of a row to the array in the same place. With `shape_only` it just makes those.
void AppendRow(const Json& row, bool shape_only, Json& columns) {
  if (row.is_object()) {
    for (const auto& [key, value] : row.items()) AppendRow(value, shape_only, columns[key]);
  } else if (shape_only) {
    columns = Json::array();
  } else {
    columns.push_back(row);
  }
}

}  // namespace

std::string StatusJson(const Overview& overview) {
  Json json = {{"now", IsoTime(overview.now)},
               {"startedAt", IsoTime(overview.started_at)},
               {"job", overview.job.empty() ? Json() : Json(overview.job)},
               {"retries", RetriesJson(overview.retries)},
               {"process",
                {{"residentBytes", overview.process.resident_bytes},
                 {"openFiles", overview.process.open_files},
                 {"cpuSeconds", overview.process.cpu_seconds},
                 {"memoryBudgetBytes", overview.budget_bytes},
                 {"memoryBudgetUsedBytes", overview.budget_used_bytes}}},
               {"queries", Json::array()},
               {"pipelines", Json::array()}};
  for (const QuerySummary& query : overview.queries)
    json["queries"].push_back(SummaryJson(query, overview.now));
  for (const auto& pipeline : overview.pipelines)
    json["pipelines"].push_back(PipelineJson(pipeline));
  return Published(std::move(json));
}

std::string QueryJson(const QuerySummary& query, int64_t now) {
  const RunSummary& run = query.run;
  Json json = SummaryJson(query, now);
  json["plan"] = plan::ChooseStages(run.plan, false);
  json["lastProgress"] = run.latest ? Json::parse(ProgressJson(run.identity, *run.latest)) : Json();
  return Published(std::move(json));
}

std::string HistoryJson(const TimeSeries::Excerpt& excerpt) {
  Json json = {{"stepSeconds", excerpt.step / kMicrosPerSecond}};
  AppendRow(PointJson({}), true, json);
  for (const TimeSeries::Point& point : excerpt.points) AppendRow(PointJson(point), false, json);
  return ToText(json);
}

}  // namespace tailrace::monitor
