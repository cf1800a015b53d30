#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <random>

#include <fmt/format.h>

#include "base/log.h"
#include "cli/commands.h"
#include "cli/pipeline.h"
#include "cli/python_process.h"
#include "cli/signals.h"
#include "python/interpreter.h"

namespace tailrace::cli {
namespace {

constexpr char kLauncher[] = {
#embed "launch_job.py"
    , 0};

std::string NewToken() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

}  // namespace

int RunJob(const EngineOptions& engine_options, const connect::ServerOptions& given,
           const Job& job) {
  const bool is_pipeline = IsPipeline(job.path);
  if (!is_pipeline &&
      job.update != pipelines::UpdateRequest{.attempts_id = job.update.attempts_id}) {
    FailAnalysis("NOT_A_PIPELINE",
                 "{} does not import pyspark.pipelines, so it takes none of a pipeline's flags.",
                 job.path);
  }
  const Signals signals;
  // The job's functions can import the modules beside it.
  EngineOptions options = is_pipeline ? WithPipelineConf(engine_options, job.path) : engine_options;
  options.conf.Set(python::kPathKey, std::filesystem::absolute(job.path).parent_path().string() +
                                         ":" + options.conf.Get(python::kPathKey, ""));
  Engine engine(options);
  connect::ServerOptions server_options = given;
  // The engine is this job's alone, so other users of the machine must not be able to call it.
  if (server_options.token.empty()) server_options.token = NewToken();
  pipelines::Graphs graphs;
  const connect::Server server(engine, graphs, server_options);
  if (is_pipeline) {
    RunPipeline(job, engine, graphs, server.port(), server_options.token, signals);
    return 0;
  }
  std::vector<std::string> args{job.path};
  args.append_range(job.args);
  const pid_t child = StartPython(kLauncher, args, server.port(), server_options.token, signals);

  std::optional<int> exit_code;
  while (!exit_code || (*exit_code == 0 && !engine.ActiveQueries().empty())) {
    const int signal = signals.Wait(exit_code ? 100 : 3'600'000);
    if (signal == SIGINT || signal == SIGTERM) {
      DrainQueries(engine);
      if (!exit_code && kill(child, SIGTERM) == 0) waitpid(child, nullptr, 0);
      exit_code = 0;
      break;
    }
    if (int status = 0; !exit_code && waitpid(child, &status, WNOHANG) == child) {
      exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
  }
  return *exit_code == 0 && engine.HasUnseenFailure() ? 1 : *exit_code;
}

}  // namespace tailrace::cli
