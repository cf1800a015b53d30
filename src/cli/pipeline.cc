#include "cli/pipeline.h"

#include <filesystem>

namespace tailrace::cli {

bool IsPipeline(const std::string& path) {
  return path.ends_with(".sql") || std::filesystem::is_directory(path);
}

EngineOptions WithPipelineConf(EngineOptions options, const std::string&) { return options; }

void RunPipeline(const Job&, Engine&, pipelines::Graphs&, int, const std::string&, const Signals&) {
  Refuse("declarative pipelines");
}

int InitPipeline(const std::string&) { Refuse("declarative pipelines"); }

}  // namespace tailrace::cli
