#include "base/log.h"
#include "cli/commands.h"
#include "cli/signals.h"

namespace tailrace::cli {

int Serve(const EngineOptions& engine_options, const Doors& doors) try {
  const Signals signals;
  Engine engine(engine_options);
  pipelines::Graphs graphs;
  const connect::Server server(engine, graphs, doors.connect);
  const monitor::Page page(doors.page, {&engine, &graphs});
  const Access& access = doors.connect.access;
  Log(LogLevel::kInfo, "Serving Spark Connect at sc://{}{}", access.Address(server.port()),
      access.tls ? "/;use_ssl=true" : "");
  page.Announce();
  for (int signal = 0; !IsStop(signal);) signal = signals.Wait(3'600'000);
  DrainQueries(engine);
  return 0;
} catch (...) {
  Log(LogLevel::kError, "{}", CurrentError().what());
  return 1;
}

}  // namespace tailrace::cli
