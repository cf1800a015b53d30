// Users know the processes of a cluster as its workers. Here they are hosts, since a worker is a
// thread.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace tailrace::cluster {

// The hosts that an engine's queries share. Thread-safe.
//
// A call fails with WORKER_LOST as soon as one host is lost, and is cancelled if `cancelled` turns
// true. The other hosts then go on with it.
class Cluster {
 public:
  virtual ~Cluster() = default;

  virtual int hosts() const = 0;
  // Of each host.
  virtual int threads() const = 0;

  // Waits until every host is up, a restarted one too. Returns the address of each one's node.
  virtual std::vector<std::string> Muster(const std::atomic<bool>& cancelled) = 0;

  // Gives every host the request, and `take` each reply as it comes. If that throws, so does this.
  using Taker = std::function<void(int host, const std::string& reply)>;
  virtual void Ask(const std::string& request, const std::atomic<bool>& cancelled,
                   const Taker& take) = 0;
  // The same, but it never fails, and waits no longer than this.
  virtual void Tell(const std::string& request, int64_t patience_micros) = 0;
};

struct ClusterOptions {
  std::string address;  // Of Ray. Empty for no cluster.
  int hosts = 0;
  // Asked now and then while the hosts start, which is cancelled if it says so.
  std::function<bool()> gives_up = [] { return false; };
};

// Starts the hosts as Ray actors, which end with this. For `threads` and `memory`, 0 leaves the
// choice to each node's size.
std::unique_ptr<Cluster> ConnectToRay(const ClusterOptions& options, int threads, int64_t memory,
                                      int64_t start_timeout_micros);

}  // namespace tailrace::cluster
