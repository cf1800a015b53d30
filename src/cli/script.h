// `tailrace run` for a PySpark file.
#pragma once

#include <optional>
#include <string>

#include "cli/commands.h"
#include "cli/failure.h"
#include "cli/signals.h"

namespace tailrace::cli {

// Returns when the script and all its queries have ended, or a signal has stopped them. Under a
// retry policy it also returns when one of them has failed, though others still run.
std::optional<Failure> RunScript(const Job& job, Engine& engine, int port, const std::string& token,
                                 const Signals& signals);

}  // namespace tailrace::cli
