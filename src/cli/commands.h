// The subcommands. Each returns the process's exit code.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "connect/server.h"

namespace tailrace::cli {

int Serve(const EngineOptions& engine, const connect::ServerOptions& server);
int RunJob(const EngineOptions& engine, const connect::ServerOptions& server,
           const std::string& job, const std::vector<std::string>& args);
// With no script, statements are read from standard input.
int RunSql(const EngineOptions& engine, const std::optional<std::string>& script);

}  // namespace tailrace::cli
