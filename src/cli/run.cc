#include <filesystem>

#include <fmt/format.h>

#include "base/log.h"
#include "base/secrets.h"
#include "base/uuid.h"
#include "cli/commands.h"
#include "cli/pipeline.h"
#include "cli/script.h"
#include "cli/supervisor.h"
#include "python/interpreter.h"
#include "runtime/query_history.h"

namespace tailrace::cli {
namespace {

std::string NewToken() {
  std::string token = fmt::format("{:016x}{:016x}", RandomWord(), RandomWord());
  NoteSetting("token", token);
  return token;
}

std::optional<Failure> RunOnce(const EngineOptions& engine_options, Doors doors, const Job& job,
                               const Past& past, const Signals& signals) try {
  const bool is_pipeline = IsPipeline(job.path);
  if (!is_pipeline &&
      job.update != pipelines::UpdateRequest{.attempts_id = job.update.attempts_id}) {
    FailAnalysis("NOT_A_PIPELINE",
                 "{} does not import pyspark.pipelines, so it takes none of a pipeline's flags.",
                 job.path);
  }
  // The job's functions can import the modules beside it.
  EngineOptions options = is_pipeline ? WithPipelineConf(engine_options, job.path) : engine_options;
  options.conf.Set(python::kPathKey, std::filesystem::absolute(job.path).parent_path().string() +
                                         ":" + options.conf.Get(python::kPathKey, ""));
  Engine engine(options);
  if (past.relay != nullptr) engine.histories().RelayThrough(*past.relay);
  pipelines::Graphs graphs;
  const monitor::Page page(doors.page, {&engine, &graphs, job.path, past.retries});
  // The engine is this job's alone, so other users of the machine must not be able to call it.
  std::string& token = doors.connect.access.token;
  if (token.empty()) token = NewToken();
  const connect::Server server(engine, graphs, doors.connect);
  page.Announce();
  if (!is_pipeline) return RunScript(job, engine, server.local_port(), token, signals);
  RunPipeline(job, engine, graphs, server.local_port(), token, signals);
  return std::nullopt;
} catch (...) {
  const Error error = CurrentError();
  Log(LogLevel::kError, "{}", error.what());
  return FailureOf(error);
}

}  // namespace

int RunJob(const EngineOptions& engine, const Doors& doors, const Job& job) {
  const Signals signals;
  const Attempt attempt = [&](const Past& past) {
    return RunOnce(engine, doors, job, past, signals);
  };
  if (job.retry.most != 0) return Supervise(job, attempt, doors.page, signals);
  const std::optional<Failure> failure = attempt({});
  return failure ? failure->exit_code : 0;
}

}  // namespace tailrace::cli
