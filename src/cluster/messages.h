// What a coordinator asks of each host, for one run of a query.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cluster/function_wire.h"
#include "cluster/python_modules.h"
#include "runtime/executor.h"

namespace tailrace::cluster {

// A file that a host sees only if it shares the folder with the coordinator.
struct Probe {
  std::string folder;
  std::string name;
  Options conf;

  Location File() const {
    const Location place = Locate(folder, conf);
    return name.empty() ? place : place / name;
  }
};

// Answered by the positions of the probes that the host does not see.
struct LookAtProbes {
  std::vector<Probe> probes;
};

// Answered by the outline of the host's plan.
struct OpenQuery {
  std::string plan;                    // A PlanRecord's bytes.
  std::optional<Fields> table_fields;  // What the rows are cast to, for a table of files.
  Options conf;
  OutputMode mode{};
  std::optional<std::string> state_folder;
  std::optional<SinkRecipe> output;  // With none, the rows come back in each outcome.
  std::optional<SinkRecipe> rejects;
  PythonModules modules;
};

// Answered by Restored.
struct RestoreState {
  SavedStates states;
};
struct Restored {
  std::map<std::string, int64_t> keys;
  int64_t next_timer = kNever;
};

// Answered by a BatchOutcome.
struct RunBatch {
  BatchOrder order;
  // For each static table. They are listed once, so that all hosts read the same version.
  std::vector<std::vector<Split>> tables;
};

// Cancels what is under way, and is answered when that has ended.
struct CloseQuery {};

struct Request {
  std::string run;
  std::variant<LookAtProbes, OpenQuery, RestoreState, RunBatch, CloseQuery> body;
};

struct Reply {
  struct Failure {
    ErrorKind kind{};
    std::string condition;
    std::string message;
  };
  std::optional<Failure> failure;
  std::string answer;
};

}  // namespace tailrace::cluster
