// `tailrace run` for a declarative pipeline.
#pragma once

#include <string>

#include "cli/commands.h"
#include "cli/signals.h"

namespace tailrace::cli {

// A folder, a spec, a SQL file, or a Python file that imports pyspark.pipelines.
bool IsPipeline(const std::string& path);

// The engine's options, with the pipeline's configuration below them.
EngineOptions WithPipelineConf(EngineOptions options, const std::string& path);

// Returns when the update has ended, or a signal has stopped it. Throws its failure: one of the
// kind kAnalysis or kParse if the pipeline is invalid, which no retry can mend.
void RunPipeline(const Job& job, Engine& engine, pipelines::Graphs& graphs, int port,
                 const std::string& token, const Signals& signals);

}  // namespace tailrace::cli
