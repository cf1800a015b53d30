#pragma once

#include <memory>
#include <string>

#include "pipelines/graphs.h"
#include "session/engine.h"

namespace tailrace::connect {

struct ServerOptions {
  std::string host = "127.0.0.1";
  int port = 15002;   // 0 for any free one.
  std::string token;  // If set, every call must carry it. Needed on any host but loopback.
};

// A Spark Connect server. It serves from construction to destruction, which stops all queries.
class Server {
 public:
  Server(Engine& engine, pipelines::Graphs& graphs, const ServerOptions& options);
  ~Server();

  int port() const { return port_; }

 private:
  struct Running;
  std::unique_ptr<Running> running_;
  int port_ = 0;
};

}  // namespace tailrace::connect
