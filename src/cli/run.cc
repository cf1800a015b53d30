#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <random>
#include <system_error>

#include <fmt/format.h>

#include "base/log.h"
#include "cli/commands.h"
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

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

pid_t StartPython(const std::string& job, const std::vector<std::string>& args, int port,
                  const std::string& token, const Signals& signals) {
  std::vector<std::string> command{python::Interpreter(), "-c", kLauncher, job};
  command.append_range(args);
  // With a token, PySpark insists on TLS unless the host is spelled "localhost".
  std::vector<std::string> environment{fmt::format("SPARK_REMOTE=sc://localhost:{}", port),
                                       "SPARK_CONNECT_AUTHENTICATE_TOKEN=" + token};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!text.starts_with("SPARK_REMOTE=") &&
        !text.starts_with("SPARK_CONNECT_AUTHENTICATE_TOKEN=")) {
      environment.emplace_back(text);
    }
  }
  std::vector<char*> argv = Pointers(command);
  const std::vector<char*> envp = Pointers(environment);
  const std::string failure = fmt::format("tailrace: cannot run {}\n", command[0]);

  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "Cannot start Python");
  if (child > 0) return child;
  // If the engine is killed, the job would otherwise spend minutes retrying its calls.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  signals.Unblock();
  execvpe(argv[0], argv.data(), envp.data());
  std::ignore = write(STDERR_FILENO, failure.data(), failure.size());
  _exit(127);
}

}  // namespace

int RunJob(const EngineOptions& engine_options, const connect::ServerOptions& given,
           const std::string& job, const std::vector<std::string>& args) {
  if (job.ends_with(".sql") || std::filesystem::is_directory(job)) Refuse("declarative pipelines");
  const Signals signals;
  // The job's functions can import the modules beside it.
  EngineOptions options = engine_options;
  options.conf.Set(python::kPathKey, std::filesystem::absolute(job).parent_path().string() + ":" +
                                         options.conf.Get(python::kPathKey, ""));
  Engine engine(options);
  connect::ServerOptions server_options = given;
  // The engine is this job's alone, so other users of the machine must not be able to call it.
  if (server_options.token.empty()) server_options.token = NewToken();
  const connect::Server server(engine, server_options);
  const pid_t child = StartPython(job, args, server.port(), server_options.token, signals);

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
