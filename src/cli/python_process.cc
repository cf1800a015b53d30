#include "cli/python_process.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <system_error>

#include <fmt/format.h>

#include "python/interpreter.h"

namespace tailrace::cli {
namespace {

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

pid_t StartPython(const std::string& script, const std::vector<std::string>& args, int port,
                  const std::string& token, const Signals& signals) {
  std::vector<std::string> command{python::Interpreter(), "-c", script};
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

}  // namespace tailrace::cli
