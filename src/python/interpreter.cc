#include "python/interpreter.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "base/error.h"

namespace tailrace::python {
namespace {

bool HasPySpark(const std::string& program) try {
  int status = 0;
  waitpid(Spawn({program, "-c", "import importlib.util as u; exit(not u.find_spec('pyspark'))"},
                STDERR_FILENO),
          &status, 0);
  return status == 0;
} catch (const Error&) {
  return false;
}

}  // namespace

const std::string& Interpreter() {
  static const std::string kProgram = [] {
    if (const char* chosen = std::getenv("PYSPARK_PYTHON")) return chosen;
    return HasPySpark("python3") || access(TAILRACE_OWN_PYTHON, X_OK) != 0 ? "python3"
                                                                           : TAILRACE_OWN_PYTHON;
  }();
  return kProgram;
}

pid_t Spawn(std::vector<std::string> command, int socket) {
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, socket, 3);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  // In its own group, Ctrl-C does not reach it, and the batch in flight can finish.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, arguments[0], &files, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0)
    Fail(ErrorKind::kExecution, "PYTHON_WORKER_FAILED",
         "Cannot run {}: {}. Set PYSPARK_PYTHON for the engine.", command[0], std::strerror(error));
  return child;
}

}  // namespace tailrace::python
