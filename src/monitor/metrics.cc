#include "monitor/metrics.h"

#include <map>
#include <utility>

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "base/json.h"
#include "base/secrets.h"
#include "monitor/stall.h"

namespace tailrace::monitor {
namespace {

// As they stand between a sample's braces.
class Labels {
 public:
  Labels With(std::string_view name, std::string_view value) const {
    Labels more = *this;
    more.text_ += fmt::format(R"({}{}="{}")", text_.empty() ? "" : ",", name,
                              absl::StrReplaceAll(ValidText(Redact(value)),
                                                  {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}));
    return more;
  }
  std::string Braced() const { return text_.empty() ? "" : "{" + text_ + "}"; }

 private:
  std::string text_;
};

// The format wants each metric's samples together, in whatever order they are added.
class Exposition {
 public:
  // A name that ends in _total is a counter's. An absent value gives no sample.
  void Add(const std::string& name, std::string_view help, const Labels& labels,
           std::optional<double> value) {
    if (!value) return;
    Family(name, name.ends_with("_total") ? "counter" : "gauge", help) +=
        Sample(name, labels, *value);
  }

  std::string& Family(const std::string& name, std::string_view type, std::string_view help) {
    std::string& text = families_[name];
    if (text.empty()) text = fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
    return text;
  }

  static std::string Sample(const std::string& name, const Labels& labels, double value) {
    return fmt::format("{}{} {}\n", name, labels.Braced(), value);
  }

  std::string Text() const {
    std::string text;
    for (const auto& [name, family] : families_) text += family;
    return text;
  }

 private:
  std::map<std::string, std::string> families_;
};

std::optional<double> Seconds(std::optional<int64_t> micros) {
  return micros.transform(
      [](int64_t value) { return static_cast<double>(value) / kMicrosPerSecond; });
}

void AddDurations(const QuerySummary& query, const Labels& labels, Exposition& out) {
  const std::string name = "tailrace_batch_duration_seconds";
  std::string& text = out.Family(name, "histogram", "How long batches took.");
  const auto add_bucket = [&](std::string_view bound, int64_t count) {
    text += Exposition::Sample(name + "_bucket", labels.With("le", bound), count);
  };
  for (size_t i = 0; i < kDurationBounds.size(); ++i)
    add_bucket(fmt::to_string(*Seconds(kDurationBounds[i])), query.batches_within[i]);
  add_bucket("+Inf", query.totals.batches);
  text += Exposition::Sample(name + "_sum", labels, *Seconds(query.totals.busy));
  text += Exposition::Sample(name + "_count", labels, query.totals.batches);
  for (size_t i = 0; i < kPhases.size(); ++i) {
    out.Add("tailrace_operation_duration_seconds_total", "Time spent in each part of a batch.",
            labels.With("operation", kPhases[i]), Seconds(query.totals.phases[i]));
  }
}

void AddQuery(const QuerySummary& query, int64_t now, Exposition& out) {
  const RunSummary& run = query.run;
  // Names are unique only within a session.
  const Labels labels = Labels().With("query", run.identity.Label()).With("id", run.identity.id);
  const auto add = [&](const char* name, const char* help, std::optional<double> value) {
    out.Add(std::string("tailrace_") + name, help, labels, value);
  };
  for (const char* state : kQueryStates) {
    out.Add("tailrace_query_state", "1 for the state that the query is in.",
            labels.With("state", state), StateOf(run) == state);
  }
  if (const std::optional<Stall> stall = ExplainStall(run, now)) {
    out.Add("tailrace_query_stalled", "Present while the query gives no output, with the cause.",
            labels.With("cause", stall->cause), 1);
  }
  const Tally& totals = query.totals;
  add("query_restarts_total", "Starts of the query after its first.", query.restarts);
  add("query_failures_total", "Runs of the query that failed.", query.failures);
  add("batches_total", "Batches run.", totals.batches);
  add("input_rows_total", "Rows read.", totals.input_rows);
  add("output_rows_total", "Rows written.", totals.output_rows);
  add("late_rows_total", "Rows dropped behind the watermark.", totals.late_rows);
  add("null_event_time_rows_total", "Rows dropped for having no event time.",
      totals.null_time_rows);
  add("malformed_rows_total", "Records that did not parse.", totals.malformed_rows);
  add("future_rows_total", "Rows too far ahead to move the watermark.", totals.future_rows);
  add("input_rows_per_second", "How fast rows have arrived lately.",
      query.recent.InputRate().value_or(0));
  add("processed_rows_per_second", "How fast batches have processed rows lately.",
      query.recent.ProcessRate().value_or(0));
  add("last_output_timestamp_seconds", "When the query last wrote a row.",
      Seconds(run.last_output_at));
  add("watermark_timestamp_seconds", "The watermark.", Seconds(run.watermark));
  add("watermark_lag_seconds", "How far the watermark was behind the clock at the latest report.",
      Seconds(run.levels.watermark_lag));
  add("state_rows", "Rows in state.", run.levels.state_rows);
  add("state_bytes", "Memory that state takes.", run.levels.state_bytes);
  for (size_t i = 0; i < kBacklogUnits.size(); ++i) {
    out.Add("tailrace_source_backlog", "What the sources hold that the query has yet to read.",
            labels.With("unit", kBacklogUnits[i]), run.levels.backlog[i]);
  }
  for (size_t i = 0; i < run.hosts.size(); ++i) {
    const Figures::Host& host = run.hosts[i];
    const Labels own = labels.With("worker", std::to_string(i));
    out.Add("tailrace_worker_input_rows_total", "Rows that a worker has read.", own,
            host.input_rows);
    out.Add("tailrace_worker_sent_bytes_total", "What it has sent to the others.", own,
            host.bytes_sent);
    out.Add("tailrace_worker_state_bytes", "Memory that its state takes.", own, host.state_bytes);
    out.Add("tailrace_worker_skew", "The rows that it has handled, over the mean of all workers.",
            own, run.SkewOf(host));
  }
  AddDurations(query, labels, out);
}

void AddPipeline(const pipelines::PipelineStatus& pipeline, Exposition& out) {
  for (const pipelines::FlowStatus& flow : pipeline.flows) {
    const Labels labels = Labels()
                              .With("pipeline", pipeline.name)
                              .With("storage", pipeline.storage)
                              .With("flow", flow.name);
    out.Add("tailrace_flow_state", "1 for the state that the flow is in.",
            labels.With("state", flow.state), 1);
    out.Add("tailrace_flow_rows_total", "Rows that the flow has written.", labels, flow.rows);
    out.Add("tailrace_flow_retries_total", "Retries of the flow.", labels, flow.retries);
    for (const pipelines::ExpectationCount& count : flow.expectations) {
      for (const auto& [result, rows] :
           {std::pair("passed", count.passed), {"failed", count.failed}}) {
        out.Add("tailrace_expectation_rows_total", "Rows that an expectation has judged.",
                labels.With("expectation", count.name).With("result", result), rows);
      }
    }
  }
}

}  // namespace

std::string MetricsText(const Overview& overview) {
  Exposition out;
  out.Add("process_start_time_seconds", "When the engine started.", {},
          Seconds(overview.started_at));
  out.Add("process_cpu_seconds_total", "CPU time used.", {}, overview.process.cpu_seconds);
  out.Add("process_resident_memory_bytes", "Resident memory.", {}, overview.process.resident_bytes);
  out.Add("process_open_fds", "Open files and sockets.", {}, overview.process.open_files);
  out.Add("tailrace_memory_budget_bytes", "The --memory budget.", {}, overview.budget_bytes);
  out.Add("tailrace_memory_budget_used_bytes", "How much of it is in use.", {},
          overview.budget_used_bytes);
  out.Add("tailrace_job_retries_total", "Restarts of the job.", {}, overview.retries.made);
  out.Add("tailrace_job_awaiting_retry", "1 between a failure and the next attempt.", {},
          overview.retries.next_at.has_value());
  for (const QuerySummary& query : overview.queries) AddQuery(query, overview.now, out);
  for (const auto& pipeline : overview.pipelines) AddPipeline(pipeline, out);
  return out.Text();
}

}  // namespace tailrace::monitor
