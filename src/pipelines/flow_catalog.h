// Analyses a flow's query, in which names can mean the pipeline's own views and tables.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "pipelines/graph.h"

namespace tailrace::pipelines {

// What the analysis of a flow has come across.
struct Usage {
  std::set<const Output*> tables;                    // The pipeline's own.
  std::set<const Output*> streamed;                  // Those of them that it reads as streams.
  std::map<std::string, Expectations> expectations;  // By the dataset that declares them.
  Options view_conf;
  std::vector<SourcePtr> sources;
  // The definitions, schemas and options that decide the result, beside the sources' rows.
  std::string recipe;
  bool reads_outside = false;  // Some source is not one of the pipeline's tables.
  bool opaque = false;         // Some definition cannot be seen.
};

struct FlowContext {
  const Definitions& definitions;
  // Each dataset's flows, by its key.
  const std::map<std::string, std::vector<const Flow*>>& flows;
  // If set, it gives the columns of the pipeline's tables, which then need not exist.
  std::function<Fields(const Output&)> fields_of;
};

// The flow's query, with a catalog that refers to `usage` and to what `context` does.
plan::Definition DefineFlow(const Flow& flow, const Output& target, Names names,
                            const FlowContext& context, Usage& usage);
plan::Query AnalyzeFlow(const Flow& flow, const Output& target, const Names& names,
                        const FlowContext& context, Usage& usage);

}  // namespace tailrace::pipelines
