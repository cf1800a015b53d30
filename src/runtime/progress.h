#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/settings.h"
#include "runtime/figures.h"
#include "runtime/physical_plan.h"

namespace tailrace {

struct QueryIdentity {
  std::string id;      // Lasts as long as the checkpoint.
  std::string run_id;  // New at each start.
  std::optional<std::string> name;

  // For logs.
  std::string Label() const { return name.value_or(id.substr(0, 8)); }
};

// What one trigger did. Times and spans are in microseconds.
struct Progress {
  struct Source {
    std::string description;
    std::optional<std::string> start;
    std::optional<std::string> end;
    std::optional<std::string> latest;
    int64_t rows = 0;
    std::map<std::string, std::string> metrics;
  };
  using State = Figures::State;

  // One withWatermark of the query.
  struct EventClock {
    std::string column;
    std::string sources;  // The streams below it.
    int64_t delay;
    std::optional<int64_t> newest;  // The latest event time of the batch, if it had one.
  };

  int64_t batch_id = 0;
  int64_t timestamp = 0;
  int64_t duration = 0;
  int64_t since_previous = 0;  // From the start of the batch before; 0 if there was none.
  std::vector<std::pair<const char*, int64_t>> phases;  // By Spark's names.
  std::optional<int64_t> watermark;
  WatermarkOperator::Seen event_times;
  std::vector<EventClock> clocks;
  std::vector<Source> sources;
  std::vector<State> states;
  int64_t state_commit = 0;
  int workers = 0;
  std::vector<Figures::Host> hosts;  // Empty unless it runs on a cluster.
  std::string sink;
  std::string async_tracking;  // Empty unless it was asked for.
  int64_t output_rows = 0;
  std::array<int64_t, 3> rejected{};  // By RejectReason.
  int64_t too_far_ahead = 0;
  std::vector<Observation> observations;

  int64_t input_rows() const;
  // Notes what the operators did in the batch that has just run.
  void Measure(const PhysicalPlan& plan, const Figures& figures);
};

// Spark's StreamingQueryProgress.
std::string ProgressJson(const QueryIdentity& query, const Progress& progress);
// "2024-03-01T10:00:00.000Z"
std::string IsoTime(int64_t micros);

}  // namespace tailrace
