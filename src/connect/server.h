#pragma once

#include <memory>
#include <string>

#include "pipelines/graphs.h"
#include "session/access.h"
#include "session/engine.h"

namespace tailrace::connect {

struct ServerOptions {
  Access access;
  int port = 15002;  // 0 for any free one.
};

// A Spark Connect server. It serves from construction to destruction, which stops all queries.
class Server {
 public:
  Server(Engine& engine, pipelines::Graphs& graphs, const ServerOptions& options);
  ~Server();

  int port() const { return port_; }
  // Where this machine's own clients reach it as "localhost", without TLS.
  int local_port() const { return local_port_; }

 private:
  struct Running;
  std::unique_ptr<Running> running_;
  int port_ = 0;
  int local_port_ = 0;
};

}  // namespace tailrace::connect
