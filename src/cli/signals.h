#pragma once

#include <csignal>
#include <cstdint>

#include "session/engine.h"

namespace tailrace::cli {

// Makes SIGINT, SIGTERM, SIGCHLD and SIGPIPE wait to be asked for. Make it before any thread
// starts.
class Signals {
 public:
  Signals();

  // The next signal, or 0 if none comes in time.
  int Wait(int64_t millis) const;
  // For a child process, before it execs.
  void Unblock() const;

 private:
  sigset_t set_{};
};

inline bool IsStop(int signal) { return signal == SIGINT || signal == SIGTERM; }

// Whether a signal to stop waits to be asked for.
bool IsStopPending();

// Lets each query finish its batch in flight, and then stops it.
void DrainQueries(Engine& engine);

}  // namespace tailrace::cli
