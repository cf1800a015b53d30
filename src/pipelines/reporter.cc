#include "pipelines/reporter.h"

#include <algorithm>

#include <fmt/format.h>

namespace tailrace::pipelines {
namespace {

std::string WithCommas(int64_t count) {
  std::string digits = std::to_string(count);
  for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, ",");
  return digits;
}

}  // namespace

Reporter::Reporter(const Plan& plan, PipelineStatus status)
    : plan_(plan),
      status_(std::make_shared<SharedStatus>()),
      flows_(status_->value.flows),
      shown_rows_(plan.flows.size()) {
  status_->value = std::move(status);
  for (const PlannedFlow& planned : plan.flows) {
    const Output& target = *planned.target->output;
    FlowStatus& flow = flows_.emplace_back(planned.name, target.Key(), target.KindName());
    for (const Output* input : planned.usage.tables) flow.inputs.push_back(input->Key());
    std::ranges::sort(flow.inputs);
    for (const auto& [dataset, expectations] : planned.usage.expectations) {
      for (const sql::Expectation& expectation : expectations)
        flow.expectations.push_back(NewCount(expectation));
    }
    name_width_ = std::max(name_width_, flow.name.size());
  }
  logged_ = flows_;
}

void Reporter::SetUpdateState(const std::string& state, const std::string& message) {
  const std::scoped_lock lock(status_->mutex);
  status_->value.active = state == "RUNNING" || state == "WARNING";
  events_.push_back({SystemClock().Now(), "update", "", "", state, message});
  lines_.push_back(message);
}

void Reporter::SetState(size_t flow, const std::string& state, const std::string& message) {
  const std::scoped_lock lock(status_->mutex);
  FlowStatus& status = flows_[flow];
  const bool was_idle = std::exchange(status.state, state) == "IDLE";
  if (state == "RETRYING") ++status.retries;
  if (state == "RETRYING" || state == "FAILED") status.error = message;
  // A view that is kept up to date goes between these two at every commit.
  const bool routine =
      (state == "RUNNING" && was_idle) || (state == "IDLE" && logged_[flow].state == "IDLE");
  if (routine) return;
  logged_[flow].state = state;
  NoteCounts(flow);
  events_.push_back({SystemClock().Now(), "flow", status.name, status.target, state, message});
  lines_.push_back(LineOf(flow, message));
}

void Reporter::Add(size_t flow, const Work& work) {
  const std::scoped_lock lock(status_->mutex);
  FlowStatus& status = flows_[flow];
  status.rows += work.rows;
  status.busy_micros += work.micros;
  auto count = status.expectations.begin();
  for (const auto& [dataset, expectations] : plan_.flows[flow].usage.expectations) {
    const auto observed = work.observed.find(ObservationName(dataset));
    for (size_t i = 1; i <= expectations.size(); ++i, ++count) {
      if (observed == work.observed.end() || i >= observed->second.size()) continue;
      count->failed += observed->second[i];
      count->passed += observed->second[0] - observed->second[i];
    }
  }
}

void Reporter::CountViolation(size_t flow, const std::string& expectation) {
  const std::scoped_lock lock(status_->mutex);
  for (ExpectationCount& count : flows_[flow].expectations) {
    if (count.name == expectation && count.action == "fail") ++count.failed;
  }
}

std::string Reporter::LineOf(size_t flow, const std::string& message) {
  const FlowStatus& status = flows_[flow];
  shown_rows_[flow] = status.rows;
  std::string line = fmt::format("{:<{}}  {:<9}", status.name, name_width_, status.state);
  if (status.busy_micros > 0) {
    line += fmt::format(" {:>11} rows {:7.2f} s", WithCommas(status.rows),
                        static_cast<double>(status.busy_micros) / kMicrosPerSecond);
  }
  for (const ExpectationCount& count : status.expectations) {
    if (count.failed == 0) continue;
    line += fmt::format("  {}: {} {}", count.name, WithCommas(count.failed),
                        count.action == "drop" ? "dropped" : "failed");
  }
  if (!message.empty()) line += "  " + message;
  return line.substr(0, line.find_last_not_of(' ') + 1);
}

void Reporter::NoteCounts(size_t flow) {
  const FlowStatus& now = flows_[flow];
  FlowStatus& before = logged_[flow];
  const Event common{SystemClock().Now(), "progress", now.name, now.target};
  if (now.busy_micros != before.busy_micros) {
    Event& event = events_.emplace_back(common);
    event.rows = now.rows - std::exchange(before.rows, now.rows);
    event.busy_micros = now.busy_micros - std::exchange(before.busy_micros, now.busy_micros);
  }
  for (size_t i = 0; i < now.expectations.size(); ++i) {
    ExpectationCount change = now.expectations[i];
    change.passed -= before.expectations[i].passed;
    change.failed -= before.expectations[i].failed;
    if (change.passed + change.failed == 0) continue;
    Event& event = events_.emplace_back(common);
    event.type = "expectation";
    event.expectation = change;
  }
  before.expectations = now.expectations;
}

std::vector<std::string> Reporter::TakeLines(bool with_counts) {
  const std::scoped_lock lock(status_->mutex);
  for (size_t flow = 0; with_counts && flow < flows_.size(); ++flow) {
    if (flows_[flow].rows != shown_rows_[flow]) lines_.push_back(LineOf(flow, ""));
  }
  return std::exchange(lines_, {});
}

std::vector<Event> Reporter::TakeEvents() {
  const std::scoped_lock lock(status_->mutex);
  for (size_t flow = 0; flow < flows_.size(); ++flow) NoteCounts(flow);
  return std::exchange(events_, {});
}

}  // namespace tailrace::pipelines
