#include <sys/resource.h>

#include <csignal>
#include <iostream>

#include <CLI/CLI.hpp>

#include "base/log.h"
#include "cli/commands.h"

namespace tailrace::cli {
namespace {

void AddEngineFlags(CLI::App& command, EngineOptions& engine) {
  command.add_option("--warehouse", engine.warehouse, "Folder of the catalog and its tables")
      ->capture_default_str();
  command.add_option("--threads", engine.threads, "Worker threads; by default one for each core")
      ->check(CLI::Range(1, 256));
  command.add_option_function<std::string>(
      "--memory",
      [&](const std::string& text) {
        engine.memory = ParseBytes(text).value_or(0);
        if (engine.memory < (1 << 20))
          throw CLI::ValidationError("--memory", "expected a size such as 4g");
      },
      "Memory for state and buffers, such as 4g; by default 40% of what there is");
  command
      .add_option_function<std::vector<std::string>>(
          "--conf",
          [&](const std::vector<std::string>& pairs) {
            for (const std::string& pair : pairs) {
              const size_t equals = pair.find('=');
              if (equals == std::string::npos)
                throw CLI::ValidationError("--conf", "expected KEY=VALUE");
              engine.conf.Set(pair.substr(0, equals), pair.substr(equals + 1));
            }
          },
          "A setting for every session, as KEY=VALUE")
      ->allow_extra_args(false);
  const std::map<std::string, LogLevel> levels{{"debug", LogLevel::kDebug},
                                               {"info", LogLevel::kInfo},
                                               {"warning", LogLevel::kWarning},
                                               {"error", LogLevel::kError}};
  command
      .add_option_function<std::string>(
          "--log-level", [=](const std::string& name) { SetLogLevel(levels.at(name)); },
          "The least that is logged; by default info")
      ->check(CLI::IsMember(levels));
}

void AddServerFlags(CLI::App& command, connect::ServerOptions& server) {
  command.add_option("--host", server.host, "Address to listen on")->capture_default_str();
  command.add_option("--port", server.port, "Port to listen on; 0 for any free one")
      ->check(CLI::Range(0, 65535))
      ->capture_default_str();
  command.add_option_function<int>(
      "--ui-port",
      [](int port) {
        if (port != 0)
          Log(LogLevel::kWarning, "There is no monitoring page, so --ui-port has no effect");
      },
      "Accepted for scripts that pass it; there is no monitoring page");
  if (const char* token = std::getenv("SPARK_CONNECT_AUTHENTICATE_TOKEN")) server.token = token;
}

int Main(int argc, char** argv) {
  CLI::App app("Spark Structured Streaming without Spark", "tailrace");
  app.require_subcommand(1);
  app.set_version_flag("--version", TAILRACE_VERSION);
  EngineOptions engine;

  connect::ServerOptions shared_server;
  CLI::App& serve = *app.add_subcommand("serve", "Serve Spark Connect clients");
  AddServerFlags(serve, shared_server);

  connect::ServerOptions own_server{.port = 0};
  std::string job;
  std::vector<std::string> job_args;
  CLI::App& run = *app.add_subcommand("run", "Run a PySpark file on an engine of its own");
  run.add_option("JOB", job, "The Python file")->required()->check(CLI::ExistingPath);
  run.add_option("ARGS", job_args, "Its arguments, after --");
  AddServerFlags(run, own_server);

  std::optional<std::string> script;
  CLI::App& sql = *app.add_subcommand("sql", "Run SQL and print the results");
  sql.add_option("-e,--execute", script, "The statements; without it, they are read from a prompt");

  for (CLI::App* command : {&serve, &run, &sql}) AddEngineFlags(*command, engine);
  CLI11_PARSE(app, argc, argv);

  if (serve.parsed()) return Serve(engine, shared_server);
  if (run.parsed()) return RunJob(engine, own_server, job, job_args);
  return RunSql(engine, script);
}

}  // namespace
}  // namespace tailrace::cli

int main(int argc, char** argv) {
  // The usual soft limit of 1,024 open files is for programs that use select().
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  try {
    return tailrace::cli::Main(argc, argv);
  } catch (...) {
    std::cerr << tailrace::CurrentError().what() << '\n';
    return 1;
  }
}
