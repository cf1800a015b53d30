#include "connect/pipeline_commands.h"

#include <algorithm>

#include <arrow/type.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "connect/data.h"
#include "connect/sessions.h"
#include "connect/translator.h"
#include "pipelines/planner.h"
#include "pipelines/update.h"
#include "sql/parser.h"

namespace tailrace::connect {
namespace {

using Command = pb::PipelineCommand;
using pipelines::Graph;
using pipelines::Kind;

pipelines::Origin OriginOf(const pb::SourceCodeLocation& location) {
  return {location.file_name(), location.line_number()};
}

sql::Dataset ToDataset(const Command::DefineOutput& output) {
  const Command::DefineOutput::TableDetails& table = output.table_details();
  sql::Dataset dataset{Kind::kStreamingTable};
  dataset.name = sql::ParseTableName(output.output_name());
  if (output.output_type() == pb::SINK) {
    dataset.kind = Kind::kSink;
    dataset.format = output.sink_details().format();
    dataset.properties = ToOptions(output.sink_details().options());
    return dataset;
  }
  if (output.output_type() == pb::MATERIALIZED_VIEW) dataset.kind = Kind::kMaterializedView;
  if (output.output_type() == pb::TEMPORARY_VIEW) dataset.kind = Kind::kTemporaryView;
  if (!table.clustering_columns().empty()) Refuse("cluster_by on a pipeline's table");
  if (table.has_schema_data_type()) dataset.schema = FromProto(table.schema_data_type())->fields();
  if (table.has_schema_string()) dataset.schema = ParseFields(table.schema_string());
  dataset.partition_by = Strings(table.partition_cols());
  dataset.format = table.format();
  dataset.properties = ToOptions(table.table_properties());
  if (!output.comment().empty()) dataset.properties.Set("comment", output.comment());
  return dataset;
}

// Equal for equal messages, which those with maps otherwise are not.
std::string StableBytes(const pb::Relation& relation) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    std::ignore = relation.SerializeToCodedStream(&coded);
  }
  return bytes;
}

pipelines::Flow ToFlow(const Command::DefineFlow& given, const Graph& graph, RemoteSession& remote,
                       const Operation& operation) {
  if (given.once()) Refuse("flows that run once");
  pipelines::Flow flow;
  flow.name = sql::ParseTableName(given.flow_name());
  flow.target = sql::ParseTableName(given.target_dataset_name());
  flow.conf = ToOptions(given.sql_conf());
  flow.origin = OriginOf(given.source_code_location());
  const pb::Relation& relation = given.relation_flow_details().relation();
  flow.definition = StableBytes(relation);
  // Literals are read in the flow's time zone.
  const auto session =
      pipelines::SessionFor(pipelines::Overlay(graph.conf(), flow.conf), remote.session);
  flow.query = Translator(*session, remote.blobs, operation.cancelled()).Translate(relation);
  return flow;
}

void StartRun(RemoteSession& remote, const Command::StartRun& run, Operation& operation) {
  const auto graph = remote.sessions.graphs().Find(run.dataflow_graph_id());
  if (run.full_refresh_all() &&
      run.refresh_selection_size() + run.full_refresh_selection_size() > 0) {
    FailAnalysis("CONFLICTING_PIPELINE_REFRESH_OPTIONS",
                 "A full refresh of all tables takes no list of tables.");
  }
  const pipelines::UpdateRequest request{
      graph->conf().GetBool(pipelines::kContinuousKey, false), run.dry(), run.full_refresh_all(),
      Strings(run.refresh_selection()), Strings(run.full_refresh_selection())};
  const auto show = [&](const std::string& line) {
    Response response;
    pb::PipelineEvent& event = *response.mutable_pipeline_event_result()->mutable_event();
    event.mutable_timestamp()->set_seconds(SystemClock().Now() / kMicrosPerSecond);
    event.set_message(ValidText(line));
    operation.Send(std::move(response));
  };
  pipelines::RunUpdate(*graph, request, run.storage(), remote.session, remote.sessions.graphs(),
                       {show, [&] { return operation.cancelled().load(); }});
}

}  // namespace

void AnswerPipelineCommand(RemoteSession& remote, const Command& command, Operation& operation) {
  pipelines::Graphs& graphs = remote.sessions.graphs();
  // What is wrong with a definition is reported when the run starts, with all the rest.
  const auto define = [&](const auto& element, const auto& add) {
    const auto graph = graphs.Find(element.dataflow_graph_id());
    try {
      add(*graph);
    } catch (...) {
      graph->AddProblem(OriginOf(element.source_code_location()), CurrentError());
    }
  };
  Response response;
  pb::PipelineCommandResult& result = *response.mutable_pipeline_command_result();
  switch (command.command_type_case()) {
    case Command::kCreateDataflowGraph: {
      const Command::CreateDataflowGraph& create = command.create_dataflow_graph();
      const auto graph = std::make_shared<Graph>(
          pipelines::Overlay(remote.session.conf().explicit_values(), ToOptions(create.sql_conf())),
          create.default_catalog(),
          create.has_default_database() ? create.default_database()
                                        : remote.session.names().session.database);
      const std::string id = graphs.Add(graph);
      result.mutable_create_dataflow_graph_result()->set_dataflow_graph_id(id);
      const std::scoped_lock lock(remote.mutex);
      remote.graphs[id] = graph;
      break;
    }
    case Command::kDropDataflowGraph: {
      const std::scoped_lock lock(remote.mutex);
      remote.graphs.erase(command.drop_dataflow_graph().dataflow_graph_id());
      break;
    }
    case Command::kDefineOutput: {
      const Command::DefineOutput& output = command.define_output();
      define(output, [&](Graph& graph) {
        graph.AddOutput(ToDataset(output), OriginOf(output.source_code_location()));
      });
      break;
    }
    case Command::kDefineFlow:
      define(command.define_flow(), [&](Graph& graph) {
        graph.AddFlow(ToFlow(command.define_flow(), graph, remote, operation));
      });
      break;
    case Command::kDefineSqlGraphElements: {
      const Command::DefineSqlGraphElements& file = command.define_sql_graph_elements();
      graphs.Find(file.dataflow_graph_id())->AddSql(file.sql_file_path(), file.sql_text());
      break;
    }
    case Command::kStartRun:
      return StartRun(remote, command.start_run(), operation);
    default:
      RefuseCase(command, "command_type");
  }
  operation.Send(std::move(response));
}

bool DefinesPipeline(const pb::UserContext& user) {
  return std::ranges::any_of(user.extensions(), [](const auto& extension) {
    return extension.template Is<pb::PipelineAnalysisContext>();
  });
}

}  // namespace tailrace::connect
