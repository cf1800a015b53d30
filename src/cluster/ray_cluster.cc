// Talks to Ray through a Python process of its own: see ray_driver.py.
#include <dlfcn.h>

#include <condition_variable>
#include <deque>
#include <filesystem>
#include <map>
#include <mutex>
#include <thread>

#include <absl/cleanup/cleanup.h>
#include <nlohmann/json.hpp>

#include "base/clock.h"
#include "base/error.h"
#include "base/json.h"
#include "base/log.h"
#include "cluster/cluster.h"
#include "python/worker.h"
#include "state/key_groups.h"

namespace tailrace::cluster {
namespace {

namespace fs = std::filesystem;
using python::Message;

constexpr char kDriver[] = {
#embed "ray_driver.py"
    , 0};

// A worker's Python would otherwise load the system's C++ library, which can be too old.
std::string LibraryFolder() {
  Dl_info found{};
  dladdr(reinterpret_cast<void*>(&std::terminate), &found);
  return fs::canonical(found.dli_fname).parent_path();
}

class RayCluster : public Cluster {
 public:
  RayCluster(const ClusterOptions& options, int threads, int64_t memory, int64_t start_timeout)
      : hosts_(options.hosts), start_timeout_(start_timeout), driver_("") {
    const Json setup = {
        {"address", options.address},
        {"hosts", hosts_},
        {"threads", threads},
        {"most_threads", kKeyGroups / hosts_},
        {"memory", memory},
        {"module_folder", fs::canonical("/proc/self/exe").parent_path().parent_path() / "lib"},
        {"library_folder", LibraryFolder()},
        {"timeout", start_timeout / kMicrosPerSecond}};
    driver_.Send({Message::kStart, {"", "ray_driver", kDriver}});
    driver_.Send({Message::kStart, {ToText(setup)}});
    threads_ = AwaitStart(options.gives_up);
    Log(LogLevel::kInfo, "Streaming queries run on Ray at {}. Workers: {}. Threads of each: {}",
        options.address, hosts_, threads_);
  }

  int hosts() const override { return hosts_; }
  int threads() const override { return threads_; }

  std::vector<std::string> Muster(const std::atomic<bool>& cancelled) override {
    std::vector<std::string> nodes(hosts_);
    const auto note = [&](int host, const std::string& node) { nodes[host] = node; };
    if (!Call("muster", "", cancelled, start_timeout_, note)) {
      Fail(ErrorKind::kExecution, "WORKER_LOST",
           "Ray has not brought back worker {} in {} seconds. The cluster may have no room for it.",
           std::ranges::find(nodes, "") - nodes.begin(), start_timeout_ / kMicrosPerSecond);
    }
    return nodes;
  }

  void Ask(const std::string& request, const std::atomic<bool>& cancelled,
           const Taker& take) override {
    Call("answer", request, cancelled, INT64_MAX, take);
  }

  void Tell(const std::string& request, int64_t patience_micros) override try {
    Call("tell", request, closing_, patience_micros, [](int, const std::string&) {});
  } catch (const Error& error) {
    Log(LogLevel::kDebug, "{}", error.what());
  }

 private:
  // Returns the number of threads.
  int AwaitStart(const std::function<bool()>& gives_up) {
    std::deque<Message>& replies = calls_["0"];
    listener_ = std::jthread([this](const std::stop_token& token) {
      const std::stop_callback on_stop(token, [this] { closing_ = true; });
      Listen();
    });
    std::optional<Message> reply;
    while (!(reply = Await(replies))) {
      if (gives_up()) FailCancelled();
    }
    const std::string& said = reply->parts.at(1);
    if (reply->kind != Message::kError) return std::stoi(said);
    // No retry mends these two.
    const bool is_mistake = said == "RAY_NOT_INSTALLED" || said == "INVALID_RAY_ADDRESS";
    Fail(is_mistake ? ErrorKind::kIllegalArgument : ErrorKind::kExecution, said, "{}",
         reply->parts.at(2));
  }

  // Returns false if the hosts take too long.
  bool Call(const char* method, const std::string& request, const std::atomic<bool>& cancelled,
            int64_t patience, const Taker& take) {
    const int64_t began = SystemClock().Now();
    std::unique_lock lock(mutex_);
    const std::string id = std::to_string(++last_call_);
    std::deque<Message>& replies = calls_[id];
    lock.unlock();
    const absl::Cleanup forget = [&] {
      const std::scoped_lock again(mutex_);
      calls_.erase(id);
    };
    {
      const std::scoped_lock sending(sending_);
      driver_.Send({Message::kInput, {id, method, request}});
    }
    for (int replied = 0; replied < hosts_;) {
      if (cancelled) FailCancelled();
      if (SystemClock().Now() - began >= patience) return false;
      const std::optional<Message> reply = Await(replies);
      if (!reply) continue;
      const int host = std::stoi(reply->parts.at(1));
      if (reply->kind == Message::kError)
        Fail(ErrorKind::kExecution, "WORKER_LOST", "Worker {} is lost. {}", host,
             reply->parts.at(2));
      take(host, reply->parts.at(2));
      ++replied;
    }
    return true;
  }

  // For a moment only, so that the caller can look at its other reasons to end.
  std::optional<Message> Await(std::deque<Message>& replies) {
    std::unique_lock lock(mutex_);
    replied_.wait_for(lock, std::chrono::milliseconds(50),
                      [&] { return ended_ || !replies.empty(); });
    if (ended_ && replies.empty()) {
      Fail(ErrorKind::kExecution, "RAY_UNAVAILABLE",
           "The connection to Ray has ended, and the workers with it. Start the engine again.");
    }
    if (replies.empty()) return std::nullopt;
    Message reply = std::move(replies.front());
    replies.pop_front();
    return reply;
  }

  void Listen() try {
    while (true) {
      Message reply = driver_.Receive(&closing_);
      const std::scoped_lock lock(mutex_);
      if (const auto call = calls_.find(reply.parts.at(0)); call != calls_.end())
        call->second.push_back(std::move(reply));
      replied_.notify_all();
    }
  } catch (const Error&) {
    const std::scoped_lock lock(mutex_);
    ended_ = true;
    replied_.notify_all();
  }

  const int hosts_;
  const int64_t start_timeout_;
  int threads_ = 0;
  python::Worker driver_;
  std::mutex sending_;
  std::atomic<bool> closing_ = false;

  std::mutex mutex_;
  std::condition_variable replied_;
  int64_t last_call_ = 0;
  std::map<std::string, std::deque<Message>> calls_;
  bool ended_ = false;
  std::jthread listener_;
};

}  // namespace

std::unique_ptr<Cluster> ConnectToRay(const ClusterOptions& options, int threads, int64_t memory,
                                      int64_t start_timeout_micros) {
  if (options.hosts * std::max(threads, 1) > kKeyGroups) {
    Fail(ErrorKind::kIllegalArgument, "TOO_MANY_WORKERS",
         "The workers can have {} threads between them, one for each key group.", kKeyGroups);
  }
  return std::make_unique<RayCluster>(options, threads, memory, start_timeout_micros);
}

}  // namespace tailrace::cluster
