#include "cli/signals.h"

#include <algorithm>
#include <thread>
#include <vector>

#include "base/log.h"

namespace tailrace::cli {

Signals::Signals() {
  sigemptyset(&set_);
  for (const int signal : {SIGINT, SIGTERM, SIGCHLD, SIGPIPE}) sigaddset(&set_, signal);
  pthread_sigmask(SIG_BLOCK, &set_, nullptr);
}

int Signals::Wait(int64_t millis) const {
  const timespec timeout{millis / 1000, millis % 1000 * 1'000'000};
  return std::max(0, sigtimedwait(&set_, nullptr, &timeout));
}

void Signals::Unblock() const { pthread_sigmask(SIG_UNBLOCK, &set_, nullptr); }

bool IsStopPending() {
  sigset_t pending;
  sigpending(&pending);
  return sigismember(&pending, SIGINT) == 1 || sigismember(&pending, SIGTERM) == 1;
}

void DrainQueries(Engine& engine) {
  std::vector<std::jthread> drains;  // Side by side, or the last would go on starting batches.
  for (const auto& query : engine.ActiveQueries()) {
    Log(LogLevel::kInfo, "Stopping query {}", query->identity().Label());
    drains.emplace_back([query] { query->Drain(); });
  }
}

}  // namespace tailrace::cli
