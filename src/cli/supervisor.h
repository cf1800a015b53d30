#pragma once

#include <functional>
#include <optional>

#include "cli/commands.h"
#include "cli/failure.h"
#include "cli/signals.h"

namespace tailrace::cli {

// Runs a job once, with its engine. It is told how the earlier attempts went.
using Attempt = std::function<std::optional<Failure>(const monitor::Retries&)>;

// Runs each attempt in a child process, so that it outlives a crash of the engine, and serves the
// page in between. Returns the exit code. The process must have no other thread, since it forks.
int Supervise(const Job& job, const Attempt& attempt, const monitor::PageOptions& page,
              const Signals& signals);

}  // namespace tailrace::cli
