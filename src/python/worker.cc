#include "python/worker.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <mutex>
#include <thread>

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>

#include "base/bytes.h"
#include "python/interpreter.h"

namespace tailrace::python {
namespace {

// The worker's modules, in the order in which they import each other.
constexpr char kBoot[] = {
#embed "worker_boot.py"
    , 0};
constexpr char kValues[] = {
#embed "worker_values.py"
    , 0};
constexpr char kTask[] = {
#embed "worker_task.py"
    , 0};
constexpr char kState[] = {
#embed "worker_state.py"
    , 0};
constexpr char kFunctions[] = {
#embed "worker_functions.py"
    , 0};

struct Pool {
  std::mutex mutex;
  std::vector<std::unique_ptr<Worker>> idle;
};

// Never destroyed: the workers end by themselves with the engine.
Pool& ThePool() {
  static auto* const kPool = new Pool();
  return *kPool;
}

}  // namespace

std::unique_ptr<Worker> Worker::Borrow(const std::string& path) {
  std::unique_lock lock(ThePool().mutex);
  auto& idle = ThePool().idle;
  std::erase_if(idle, [](const auto& worker) { return worker->HasHungUp(); });
  for (auto found = idle.rbegin(); found != idle.rend(); ++found) {
    if ((*found)->path_ != path) continue;
    std::unique_ptr<Worker> worker = std::move(*found);
    std::erase(idle, nullptr);
    return worker;
  }
  lock.unlock();
  auto worker = std::make_unique<Worker>(path);
  worker->Send({Message::kStart,
                {path, "worker_values", kValues, "worker_task", kTask, "worker_state", kState,
                 "worker_functions", kFunctions}});
  return worker;
}

void Worker::Return(std::unique_ptr<Worker> worker) {
  const std::scoped_lock lock(ThePool().mutex);
  auto& idle = ThePool().idle;
  idle.push_back(std::move(worker));
  if (idle.size() > 4 * std::thread::hardware_concurrency()) idle.erase(idle.begin());
}

Worker::Worker(std::string path) : path_(std::move(path)) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    throw std::system_error(errno, std::generic_category(), "Cannot start Python");
  const absl::Cleanup close_theirs = [&] { close(ends[1]); };
  absl::Cleanup close_ours = [&] { close(ends[0]); };
  process_ = Spawn({Interpreter(), "-u", "-c", kBoot}, ends[1]);
  std::move(close_ours).Cancel();
  socket_ = ends[0];
}

Worker::~Worker() {
  End();
  close(socket_);
}

int Worker::End() {
  const std::scoped_lock lock(ending_);
  if (process_ == 0) return status_;
  kill(-process_, SIGKILL);
  waitpid(std::exchange(process_, 0), &status_, 0);
  return status_;
}

void Worker::FailDied() {
  const int status = End();
  Fail(ErrorKind::kExecution, "PYTHON_WORKER_FAILED",
       "A Python worker ended with {} {}. The engine's log has what it printed.",
       WIFEXITED(status) ? "the exit code" : "the signal",
       WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
}

bool Worker::HasHungUp() const {
  pollfd watched{socket_, POLLIN};
  return poll(&watched, 1, 0) != 0;
}

void Worker::Send(const Message& message) {
  std::string bytes{message.kind, static_cast<char>(message.parts.size())};
  for (const std::string& part : message.parts) bytes.append(BytesOf(part.size())).append(part);
  for (std::string_view rest = bytes; !rest.empty();) {
    const ssize_t sent = send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) FailDied();
    rest.remove_prefix(std::max<ssize_t>(sent, 0));
  }
}

void Worker::Read(char* into, size_t size, const std::atomic<bool>* cancelled) {
  while (size > 0) {
    if (cancelled != nullptr && *cancelled) FailCancelled();
    pollfd watched{socket_, POLLIN};
    if (poll(&watched, 1, 50) <= 0) continue;
    const ssize_t got = recv(socket_, into, size, 0);
    if (got <= 0) FailDied();
    into += got;
    size -= got;
  }
}

Message Worker::Receive(const std::atomic<bool>* cancelled) {
  char header[2];
  Read(header, sizeof(header), cancelled);
  Message message{static_cast<Message::Kind>(header[0]),
                  std::vector<std::string>(static_cast<uint8_t>(header[1]))};
  for (std::string& part : message.parts) {
    size_t size = 0;
    Read(reinterpret_cast<char*>(&size), sizeof(size), cancelled);
    part.resize(size);
    Read(part.data(), size, cancelled);
  }
  return message;
}

}  // namespace tailrace::python
