#pragma once

#include <functional>
#include <optional>

#include "cli/commands.h"
#include "cli/failure.h"
#include "cli/signals.h"
#include "runtime/history_relay.h"

namespace tailrace::cli {

// What an attempt has from those before it.
struct Past {
  monitor::Retries retries;
  HistoryRelay* relay = nullptr;  // Null without a supervisor.
};

// Runs a job once, with its engine.
using Attempt = std::function<std::optional<Failure>(const Past&)>;

// Runs each attempt in a child process, so that it outlives a crash of the engine, and serves the
// page in between. Returns the exit code. The process must have no other thread, since it forks.
int Supervise(const Job& job, const Attempt& attempt, const monitor::PageOptions& page,
              const Signals& signals);

}  // namespace tailrace::cli
