#include "cli/supervisor.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <system_error>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/log.h"

namespace tailrace::cli {
namespace {

constexpr size_t kFailuresShown = 20;

struct Ending {
  std::optional<Failure> failure;
  bool stop_wanted = false;
};

pid_t StartChild(const Attempt& attempt, const Past& past, const Mailbox& mailbox) {
  const pid_t supervisor = getpid();
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "Cannot start the engine");
  if (child > 0) return child;
  // Whoever kills this command means to free its checkpoints.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != supervisor) _exit(1);
  const std::optional<Failure> failure = attempt(past);
  if (failure) mailbox.Put({{"message", failure->message}, {"lasting", failure->lasting}});
  std::exit(failure ? failure->exit_code : 0);
}

// As a container's first process, this one also inherits the children of a killed engine.
std::optional<int> Reap(pid_t wanted) {
  std::optional<int> found;
  int status = 0;
  for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (ended == wanted) found = status;
  }
  return found;
}

Ending RunChild(const Attempt& attempt, const Past& past, const Signals& signals) {
  const Mailbox mailbox;
  const pid_t child = StartChild(attempt, past, mailbox);
  Ending ending;
  std::optional<int> status;
  while (!(status = Reap(child))) {
    past.relay->Collect();
    if (!IsStop(signals.Wait(1000))) continue;
    ending.stop_wanted = true;
    kill(child, SIGTERM);
  }
  past.relay->Collect();
  if (*status == 0) return ending;
  ending.failure = FailureOfChild("The engine", *status);
  if (const std::optional<Json> word = mailbox.Read()) {
    ending.failure->message = word->at("message");
    ending.failure->lasting = word->at("lasting");
  }
  return ending;
}

// Returns false if a stop is asked for first.
bool Pause(int64_t micros, const Signals& signals) {
  using std::chrono::steady_clock;
  const auto end = steady_clock::now() + std::chrono::microseconds(micros);
  do {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(end - steady_clock::now());
    if (IsStop(signals.Wait(std::max<int64_t>(0, left.count())))) return false;
  } while (steady_clock::now() < end);
  return true;
}

}  // namespace

int Supervise(const Job& job, const Attempt& attempt, const monitor::PageOptions& page,
              const Signals& signals) {
  const auto& [most, interval] = job.retry;
  HistoryRelay relay;
  for (monitor::Retries retries{.most = most};; ++retries.made) {
    const auto [failure, stop_wanted] = RunChild(attempt, {retries, &relay}, signals);
    if (!failure) return 0;
    if (stop_wanted) return failure->exit_code;
    if (failure->lasting || retries.made == most) {
      Log(LogLevel::kError, "Giving up, as {}: {}",
          failure->lasting ? "no retry can mend this" : "no retry is left", failure->message);
      return failure->exit_code;
    }
    Log(LogLevel::kWarning, "Retry {}{} in {:g} s, after: {}", retries.made + 1,
        most ? fmt::format(" of {}", *most) : "", static_cast<double>(interval) / kMicrosPerSecond,
        failure->message);

    const int64_t now = SystemClock().Now();
    retries.failures.emplace_back(now, failure->message);
    if (retries.failures.size() > kFailuresShown) retries.failures.pop_front();
    monitor::Subject waiting{.job = job.path, .retries = retries};
    waiting.retries.next_at = now + interval;
    const monitor::Page page_meanwhile(page, std::move(waiting));
    if (!Pause(interval, signals)) return 0;
  }
}

}  // namespace tailrace::cli
