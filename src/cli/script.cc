#include "cli/script.h"

#include <sys/wait.h>
#include <unistd.h>

#include <chrono>

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "cli/python_process.h"

namespace tailrace::cli {
namespace {

using std::chrono::steady_clock;

constexpr char kLauncher[] = {
#embed "launch_job.py"
    , 0};

// How long a script has to deal with a failed query itself, before a retry takes over.
constexpr std::chrono::seconds kGrace(5);
// As in a shell.
constexpr int kCannotRun = 127;

// The Python process that runs a job's file. It is killed if it outlives this.
class Script {
 public:
  Script(const Job& job, int port, const std::string& token, const Signals& signals) {
    std::vector<std::string> args{std::to_string(getpid()), std::to_string(mailbox_.descriptor()),
                                  job.path};
    args.append_range(job.args);
    child_ = StartPython(kLauncher, args, port, token, signals);
  }
  Script(const Script&) = delete;
  Script& operator=(const Script&) = delete;
  ~Script() { End(SIGKILL); }

  bool ended() const { return ended_; }
  // It can be set before the end, while the script's other threads go on.
  const std::optional<Failure>& failure() const { return failure_; }

  void Poll() {
    if (ended_) return;
    int status = 0;
    ended_ = waitpid(child_, &status, WNOHANG) == child_;
    if (!failure_) ReadReport();
    if (!ended_ || status == 0) return;
    const Failure exit = FailureOfChild("The job", status);
    if (!failure_) failure_ = {.message = exit.message, .lasting = exit.exit_code == kCannotRun};
    failure_->exit_code = exit.exit_code;
  }

  void End(int signal) {
    if (!std::exchange(ended_, true) && kill(child_, signal) == 0) waitpid(child_, nullptr, 0);
  }

 private:
  void ReadReport() {
    const std::optional<Json> report = mailbox_.Read();
    if (!report) return;
    const auto text = [&](const char* key) { return report->at(key).get<std::string>(); };
    Log(LogLevel::kError, "The job failed: {}", text("details"));
    failure_ = {.message = text("type") + ": " + text("text"),
                .lasting = IsLasting(report->at("is_mistake"), text("text"))};
  }

  const Mailbox mailbox_;
  pid_t child_;
  bool ended_ = false;
  std::optional<Failure> failure_;
};

}  // namespace

std::optional<Failure> RunScript(const Job& job, Engine& engine, int port, const std::string& token,
                                 const Signals& signals) {
  const bool retries = job.retry.most != 0;
  Script script(job, port, token, signals);
  auto last_well = steady_clock::now();
  while (!script.ended() || (!script.failure() && !engine.ActiveQueries().empty())) {
    const int64_t patience = retries ? 1000 : 3'600'000;
    if (IsStop(signals.Wait(script.ended() ? 100 : patience))) {
      DrainQueries(engine);
      script.End(SIGTERM);
      return engine.TakeUnseenFailure().transform(FailureOf);
    }
    script.Poll();
    if (!retries || !(script.failure() || engine.HasUnseenFailure())) {
      last_well = steady_clock::now();
    } else if (script.ended() || steady_clock::now() - last_well > kGrace) {
      break;
    }
  }
  return script.failure().or_else([&] { return engine.TakeUnseenFailure().transform(FailureOf); });
}

}  // namespace tailrace::cli
