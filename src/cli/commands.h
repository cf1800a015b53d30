// The subcommands. Each returns the process's exit code.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/retry_policy.h"
#include "connect/server.h"
#include "monitor/page.h"
#include "pipelines/update_request.h"

namespace tailrace::cli {

struct Job {
  std::string path;
  std::vector<std::string> args;
  pipelines::UpdateRequest update;  // For a pipeline.
  RetryPolicy retry;
};

// Where an engine listens.
struct Doors {
  connect::ServerOptions connect;
  monitor::PageOptions page;
};

int Serve(const EngineOptions& engine, const Doors& doors);
int RunJob(const EngineOptions& engine, const Doors& doors, const Job& job);
int InitPipeline(const std::string& folder);
// With no script, statements are read from standard input.
int RunSql(const EngineOptions& engine, const std::optional<std::string>& script);
int ShowCheckpoint(const EngineOptions& engine, const std::string& folder);
int VerifyCheckpoint(const EngineOptions& engine, const std::string& folder);

}  // namespace tailrace::cli
