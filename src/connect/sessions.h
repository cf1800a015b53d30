#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "connect/remote_session.h"
#include "session/function_sinks.h"

namespace tailrace::connect {

// The open sessions, by user and id. A session opens at its first use. Thread-safe.
class Sessions {
 public:
  using Key = std::pair<std::string, std::string>;

  Sessions(Engine& engine, pipelines::Graphs& graphs) : engine_(engine), graphs_(graphs) {}

  ~Sessions();

  pipelines::Graphs& graphs() { return graphs_; }

  // Says how a client on this machine reaches the server, once it listens.
  void SetAddress(Options address);

  std::shared_ptr<RemoteSession> Open(const Key& key);
  // A new session with another's conf and database. It closes when the result is let go.
  BatchSession OpenCopy(Session& original);
  // Null if it is not open.
  std::shared_ptr<RemoteSession> Find(const Key& key);
  // Stops its operations and queries.
  void Close(const Key& key);

 private:
  Engine& engine_;
  pipelines::Graphs& graphs_;
  std::mutex mutex_;
  Options address_;
  std::map<Key, std::shared_ptr<RemoteSession>> sessions_;
};

}  // namespace tailrace::connect
