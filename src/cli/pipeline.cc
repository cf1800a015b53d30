#include "cli/pipeline.h"

#include <sys/wait.h>
#include <unistd.h>

#include <iostream>
#include <regex>

#include <absl/strings/str_split.h>
#include <absl/time/time.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "cli/failure.h"
#include "cli/python_process.h"
#include "formats/text_input.h"
#include "pipelines/spec.h"
#include "pipelines/update.h"
#include "python/interpreter.h"

namespace tailrace::cli {
namespace {

constexpr char kLauncher[] = {
#embed "launch_pipeline.py"
    , 0};

std::string ReadText(const std::filesystem::path& file) {
  const FileSlice whole{Locate(file.string(), {}),
                        static_cast<int64_t>(std::filesystem::file_size(file))};
  std::string text;
  TextInput input(whole, TextOptions({}, "pipelines"));
  ForEachLine(input.All(), [&](std::string_view line) { text.append(line).push_back('\n'); });
  return text;
}

bool ImportsPipelines(const std::string& path) {
  const std::regex import(
      R"(^\s*(from\s+pyspark\s+import\b.*\bpipelines\b|(from|import)\s+pyspark\.pipelines\b|pipelines(\s+as\s+\w+)?,\s*$))");
  for (const std::string text = ReadText(path);
       const std::string_view line : absl::StrSplit(text, '\n')) {
    constexpr size_t kLongestImport = 300;
    if (line.contains("pipelines") &&
        std::regex_search(std::string(line.substr(0, kLongestImport)), import))
      return true;
  }
  return false;
}

// Returns false if a signal has stopped it.
bool RegisterPython(std::vector<std::string> args, pipelines::Graph& graph, int port,
                    const std::string& token, const Signals& signals) {
  const Mailbox failures;
  args.insert(args.begin(), fmt::format("/proc/{}/fd/{}", getpid(), failures.descriptor()));
  const pid_t child = StartPython(kLauncher, args, port, token, signals);
  int status = 0;
  while (waitpid(child, &status, WNOHANG) != child) {
    if (!IsStop(signals.Wait(1000))) continue;
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    return false;
  }
  if (status != 0) {
    Fail(ErrorKind::kExecution, "PIPELINE_PYTHON_FAILED", "{}.",
         FailureOfChild("Loading the pipeline's Python files", status).message);
  }
  for (const Json& failure : failures.Read().value_or(Json::array())) {
    const pipelines::Origin origin{failure.at("file"), failure.at("line")};
    graph.AddProblem(
        origin, Error(ErrorKind::kAnalysis, "PYTHON_ERROR", failure.at("text").get<std::string>()));
  }
  return true;
}

}  // namespace

bool IsPipeline(const std::string& path) {
  const std::string extension = pipelines::ExtensionOf(path);
  return std::filesystem::is_directory(path) || extension == ".sql" || extension == ".yaml" ||
         extension == ".yml" || extension == ".json" ||
         (extension == ".py" && ImportsPipelines(path));
}

EngineOptions WithPipelineConf(EngineOptions options, const std::string& path) {
  const pipelines::Spec spec = pipelines::LoadSpec(path);
  const Options own{{pipelines::kNameKey, spec.name}, {"pipelines.root", spec.root}};
  options.conf = pipelines::Overlay(pipelines::Overlay(own, spec.conf), options.conf);
  options.conf.Set(python::kPathKey,
                   spec.root.string() + ":" + options.conf.Get(python::kPathKey, ""));
  return options;
}

void RunPipeline(const Job& job, Engine& engine, pipelines::Graphs& graphs, int port,
                 const std::string& token, const Signals& signals) {
  if (!job.args.empty())
    FailAnalysis("PIPELINE_TAKES_NO_ARGUMENTS",
                 "Give a pipeline its values with --conf KEY=VALUE.");
  const pipelines::Spec spec = pipelines::LoadSpec(job.path);
  const auto graph = std::make_shared<pipelines::Graph>(engine.conf(), spec.catalog, spec.database);
  std::vector<std::string> python{graphs.Add(graph), spec.root};
  for (const std::filesystem::path& file : spec.files) {
    if (pipelines::ExtensionOf(file) == ".py") {
      python.push_back(file);
    } else {
      graph->AddSql(std::filesystem::proximate(spec.root / file), ReadText(spec.root / file));
    }
  }
  if (python.size() > 2 && !RegisterPython(python, *graph, port, token, signals)) return;

  pipelines::UpdateRequest request = job.update;
  request.continuous |= spec.continuous || engine.conf().GetBool(pipelines::kContinuousKey, false);
  std::string storage = spec.storage;
  if (storage.empty()) {
    const Location warehouse = engine.warehouse().DatabaseFolder(Warehouse::kDefaultDatabase);
    storage = (warehouse / "_pipelines.storage" / pipelines::PlainName(spec.name)).Uri();
  }
  const auto show = [](const std::string& line) {
    std::cout << absl::FormatTime("%H:%M:%S  ", absl::FromUnixMicros(SystemClock().Now()),
                                  absl::LocalTimeZone())
              << line << '\n'
              << std::flush;
  };
  Session session(engine);
  pipelines::RunUpdate(*graph, request, storage, session, graphs,
                       {show, [&] { return IsStop(signals.Wait(0)); }});
}

}  // namespace tailrace::cli
