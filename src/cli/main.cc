#include <sys/resource.h>

#include <csignal>
#include <iostream>

#include <absl/strings/numbers.h>
#include <CLI/CLI.hpp>

#include "base/log.h"
#include "base/log_format.h"
#include "base/secrets.h"
#include "base/uuid.h"
#include "cli/commands.h"
#include "cli/door_flags.h"
#include "cli/library_log.h"
#include "cli/signals.h"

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
  command
      .add_option_function<std::string>(
          "--log-format",
          [](const std::string& name) {
            SetLogFormat(name == "json" ? LogFormat::kJson : LogFormat::kText);
          },
          "By default text")
      ->check(CLI::IsMember({"text", "json"}));
}

void AddDoorFlags(CLI::App& command, DoorFlags& flags) {
  command.add_option("--host", flags.host, "Address to listen on")->capture_default_str();
  command.add_option("--port", flags.port, "Port to listen on; 0 for any free one")
      ->check(CLI::Range(0, 65535))
      ->capture_default_str();
  command.add_option("--ui-host", flags.ui_host,
                     "Address of the monitoring page; by default --host");
  command.add_option("--ui-port", flags.ui_port, "Port of the monitoring page; 0 turns it off")
      ->check(CLI::Range(0, 65535))
      ->capture_default_str();
  command
      .add_option("--ui-allow-host", flags.ui_more_hosts,
                  "A further host name that the page answers to")
      ->delimiter(',')
      ->allow_extra_args(false);
  CLI::Option* certificate =
      command
          .add_option("--tls-cert", flags.tls_certificate, "Serve TLS with this PEM certificate")
          ->check(CLI::ExistingFile);
  CLI::Option* key =
      command.add_option("--tls-key", flags.tls_key, "Its PEM key")->check(CLI::ExistingFile);
  certificate->needs(key->needs(certificate));
}

void AddRetryFlags(CLI::App& command, RetryPolicy& retry) {
  command.add_option_function<std::string>(
      "--max-retries",
      [&](const std::string& text) {
        if (text == "unlimited") return retry.most.reset();
        if (!absl::SimpleAtoi(text, &retry.most.emplace()) || retry.most < 0)
          throw CLI::ValidationError("--max-retries", "expected a number from 0 up, or unlimited");
      },
      "How often to restart the job after a failure: a number, or unlimited; by default 0");
  command.add_option_function<std::string>(
      "--retry-interval",
      [&](const std::string& text) {
        int64_t seconds = 0;
        retry.interval_micros =
            ParseDuration(absl::SimpleAtoi(text, &seconds) ? text + "s" : text).value_or(-1);
        if (retry.interval_micros < 0 || retry.interval_micros > 365 * kMicrosPerDay)
          throw CLI::ValidationError("--retry-interval",
                                     "expected a span such as 30s, up to a year");
      },
      "How long to wait before each retry; by default 30s");
}

void AddClusterFlags(CLI::App& command, cluster::ClusterOptions& cluster) {
  CLI::Option* ray = command.add_option(
      "--ray", cluster.address, "Run streaming queries on this Ray cluster: HOST:PORT or auto");
  CLI::Option* workers = command
                             .add_option("--workers", cluster.hosts,
                                         "How many workers; each has --threads and --memory")
                             ->check(CLI::Range(1, 256));
  ray->needs(workers->needs(ray));
}

void AddPipelineFlags(CLI::App& command, pipelines::UpdateRequest& update) {
  const auto add_tables = [&](const char* name, std::vector<std::string>& tables,
                              const char* help) {
    return command.add_option(name, tables, help)
        ->delimiter(',')
        ->allow_extra_args(false)
        ->group("Pipelines");
  };
  command.add_flag("--continuous", update.continuous, "Keep the tables up to date until stopped")
      ->group("Pipelines");
  command.add_flag("--dry-run", update.dry, "Check the pipeline, and change nothing")
      ->group("Pipelines");
  CLI::Option* some = add_tables("--refresh", update.refresh, "Update only these tables");
  CLI::Option* full =
      add_tables("--full-refresh", update.full_refresh, "Rebuild these tables from their sources");
  command.add_flag("--full-refresh-all", update.full_refresh_all, "Rebuild every table")
      ->excludes(some, full)
      ->group("Pipelines");
}

int Main(int argc, char** argv) {
  NoteEnvironmentSecrets();
  AdoptLibraryLog();
  CLI::App app("Spark Structured Streaming without Spark", "tailrace");
  app.require_subcommand(1);
  app.set_version_flag("--version", TAILRACE_VERSION);
  EngineOptions engine;
  engine.cluster.gives_up = IsStopPending;

  DoorFlags shared_doors;
  CLI::App& serve = *app.add_subcommand("serve", "Serve Spark Connect clients");
  AddDoorFlags(serve, shared_doors);

  DoorFlags own_doors{.port = 0};
  // The same in every attempt that a retry makes, if it is passed on.
  Job job{.update = pipelines::UpdateRequest{.attempts_id = NewUuid()}};
  CLI::App& run =
      *app.add_subcommand("run", "Run a PySpark file or a pipeline on an engine of its own");
  run.add_option("JOB", job.path, "A Python or SQL file, or a pipeline's folder")
      ->required()
      ->check(CLI::ExistingPath);
  run.add_option("ARGS", job.args, "Its arguments, after --");
  AddDoorFlags(run, own_doors);
  AddRetryFlags(run, job.retry);
  AddPipelineFlags(run, job.update);

  std::string folder;
  CLI::App& init = *app.add_subcommand("init", "Write a small pipeline to start from");
  init.add_option("FOLDER,--name", folder, "A new folder, which names the pipeline")->required();

  CLI::App& checkpoint = *app.add_subcommand("checkpoint", "Look into a query's checkpoint");
  checkpoint.require_subcommand(1);
  CLI::App& show = *checkpoint.add_subcommand("show", "Explain where the query stands");
  CLI::App& verify = *checkpoint.add_subcommand("verify", "Check that every file is whole");
  for (CLI::App* command : {&show, &verify})
    command->add_option("DIR", folder, "The checkpoint")->required();

  std::optional<std::string> script;
  CLI::App& sql = *app.add_subcommand("sql", "Run SQL and print the results");
  sql.add_option("-e,--execute", script, "The statements; without it, they are read from a prompt");

  for (CLI::App* command : {&serve, &run, &sql, &show, &verify}) AddEngineFlags(*command, engine);
  for (CLI::App* command : {&serve, &run}) AddClusterFlags(*command, engine.cluster);
  CLI11_PARSE(app, argc, argv);

  if (serve.parsed()) return Serve(engine, shared_doors.Resolve());
  if (run.parsed()) return RunJob(engine, own_doors.Resolve(), job);
  if (init.parsed()) return InitPipeline(folder);
  if (show.parsed()) return ShowCheckpoint(engine, folder);
  if (verify.parsed()) return VerifyCheckpoint(engine, folder);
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
