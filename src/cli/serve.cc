#include "base/log.h"
#include "cli/commands.h"
#include "cli/signals.h"

namespace tailrace::cli {

int Serve(const EngineOptions& engine_options, const connect::ServerOptions& server_options) {
  const Signals signals;
  Engine engine(engine_options);
  pipelines::Graphs graphs;
  const connect::Server server(engine, graphs, server_options);
  Log(LogLevel::kInfo, "Serving Spark Connect at sc://{}:{}", server_options.host, server.port());
  for (int signal = 0; signal != SIGINT && signal != SIGTERM;) signal = signals.Wait(3'600'000);
  DrainQueries(engine);
  return 0;
}

}  // namespace tailrace::cli
