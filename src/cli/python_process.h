#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "cli/signals.h"

namespace tailrace::cli {

// Starts `python -c SCRIPT ARGS...` as a client of the engine at that port. It dies with the
// engine.
pid_t StartPython(const std::string& script, const std::vector<std::string>& args, int port,
                  const std::string& token, const Signals& signals);

}  // namespace tailrace::cli
