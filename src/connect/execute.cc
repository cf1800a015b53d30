#include <arrow/array/array_base.h>
#include <arrow/type.h>
#include <arrow/util/byte_size.h>

#include "connect/data.h"
#include "connect/pipeline_commands.h"
#include "connect/streaming_commands.h"
#include "connect/write_commands.h"
#include "connectors/memory/spool.h"
#include "formats/arrow_stream.h"
#include "session/statements.h"
#include "sql/parser.h"

namespace tailrace::connect {
namespace {

void SendRows(BatchResult& result, Operation& operation) {
  Response schema;
  ToProto(*arrow::struct_(result.fields), *schema.mutable_schema());
  operation.Send(std::move(schema));

  constexpr int64_t kResponseBytes = 4 << 20;
  BatchResult part{result.fields};
  int64_t bytes = 0;
  int64_t rows = 0;
  int64_t sent = 0;
  const auto send = [&] {
    Response response;
    response.mutable_arrow_batch()->set_data(WriteArrowStream(part.fields, part.Whole()));
    part.chunks.clear();
    response.mutable_arrow_batch()->set_row_count(rows - sent);
    response.mutable_arrow_batch()->set_start_offset(std::exchange(sent, rows));
    operation.Send(std::move(response));
    bytes = 0;
  };
  for (Chunk& chunk : result.chunks) {
    for (const ArrayPtr& column : chunk.columns) bytes += arrow::util::TotalBufferSize(*column);
    rows += chunk.rows;
    part.chunks.push_back(std::move(chunk));
    if (bytes >= kResponseBytes) send();
  }
  // The client needs one batch even if there is no row.
  if (rows == 0 || rows > sent) send();
}

void SendObservations(const Translator& translator, Operation& operation) {
  for (const Observation& observation : translator.observations) {
    const auto plan_id = translator.observed.find(observation.name);
    if (plan_id == translator.observed.end()) continue;
    Response response;
    auto& metrics = *response.add_observed_metrics();
    metrics.set_name(observation.name);
    metrics.set_plan_id(plan_id->second);
    for (size_t i = 0; i < observation.fields.size(); ++i) {
      metrics.add_keys(observation.fields[i]->name());
      ToProto(observation.row.columns[i], 0, *metrics.add_values());
    }
    operation.Send(std::move(response));
  }
}

// A query is only checked: the client sends its text again with each action. Any other statement
// must be answered with its result, or the client would do the same with it.
void RunSql(Session& session, Translator& translator, const pb::Relation& input, bool in_pipeline,
            const Operation& operation, Response& response) {
  const pb::Relation& root = input.has_with_relations() ? input.with_relations().root() : input;
  const sql::Statement statement = translator.Parse(root.sql());
  if (const auto* query = std::get_if<sql::Query>(&statement)) {
    if (!in_pipeline)
      session.Analyze(input.has_sql() ? *query->relation : *translator.Translate(input));
    return;
  }
  const bool only_looks = std::holds_alternative<sql::ShowTables>(statement) ||
                          std::holds_alternative<sql::ShowDatabases>(statement) ||
                          std::holds_alternative<sql::ShowProperties>(statement) ||
                          std::holds_alternative<sql::Describe>(statement);
  if (in_pipeline && !only_looks) {
    FailAnalysis("UNSUPPORTED_PIPELINE_SPARK_SQL_COMMAND",
                 "In a pipeline's definitions, spark.sql takes queries, and no statement that "
                 "changes anything.");
  }
  if (!input.has_sql()) Refuse("DataFrames as arguments of a SQL statement other than a query");
  const BatchResult result =
      session.Run(*Execute(session, statement, operation.cancelled()), operation.cancelled());
  response.mutable_sql_command_result()->mutable_relation()->mutable_local_relation()->set_data(
      WriteArrowStream(result.fields, result.Whole()));
}

void RunCommand(RemoteSession& remote, const pb::Command& command, const pb::UserContext& user,
                Operation& operation) {
  Session& session = remote.session;
  const auto translator = [&] { return Translator(session, remote.blobs, operation.cancelled()); };
  Response response;
  using enum pb::Command::CommandTypeCase;
  switch (command.command_type_case()) {
    case kSqlCommand: {
      Translator own = translator();
      RunSql(session, own, command.sql_command().input(), DefinesPipeline(user), operation,
             response);
      break;
    }
    case kCreateDataframeView: {
      const pb::CreateDataFrameViewCommand& view = command.create_dataframe_view();
      using enum sql::CreateView::Kind;
      Execute(session,
              sql::CreateView{.kind = view.is_global() ? kGlobal : kTemporary,
                              .name = sql::ParseTableName(view.name()),
                              .replace = view.replace(),
                              .query = translator().Translate(view.input())},
              operation.cancelled());
      break;
    }
    case kRegisterFunction:
      session.RegisterFunction(ToScalarFunction(command.register_function()));
      break;
    case kCheckpointCommand: {
      Translator own = translator();
      const BatchResult result = own.Run(own.Translate(command.checkpoint_command().relation()));
      Spool rows(result.fields, session.engine().resources().budget);
      for (const Chunk& chunk : result.chunks) rows.Add(chunk);
      const std::string id = NewUuid();
      session.Keep(id, rows.AsSource());
      response.mutable_checkpoint_command_result()->mutable_relation()->set_relation_id(id);
      break;
    }
    case kRemoveCachedRemoteRelationCommand: {
      session.Keep(command.remove_cached_remote_relation_command().relation().relation_id(),
                   nullptr);
      // The client sends this as a call with one answer.
      operation.Send({});
      break;
    }
    case kMergeIntoTableCommand: {
      Translator own = translator();
      Execute(session, ToStatement(command.merge_into_table_command(), own), operation.cancelled());
      break;
    }
    case kWriteOperation:
    case kWriteOperationV2: {
      Translator own = translator();
      own.observations =
          WriteBatch(session,
                     command.has_write_operation() ? ToRequest(command.write_operation(), own)
                                                   : ToRequest(command.write_operation_v2(), own),
                     operation.cancelled());
      SendObservations(own, operation);
      break;
    }
    case kWriteStreamOperationStart: {
      Translator own = translator();
      StartQuery(remote, own, command.write_stream_operation_start(),
                 *response.mutable_write_stream_operation_start_result());
      break;
    }
    case kStreamingQueryCommand:
      AnswerQueryCommand(session.queries(), command.streaming_query_command(), operation,
                         *response.mutable_streaming_query_command_result());
      break;
    case kStreamingQueryManagerCommand:
      AnswerManagerCommand(session.queries(), command.streaming_query_manager_command(), operation,
                           *response.mutable_streaming_query_manager_command_result());
      break;
    case kStreamingQueryListenerBusCommand:
      if (command.streaming_query_listener_bus_command().add_listener_bus_listener()) {
        ServeListenerBus(remote, operation);
      } else {
        ++remote.listeners_removed;
      }
      break;
    case kPipelineCommand:
      AnswerPipelineCommand(remote, command.pipeline_command(), operation);
      break;
    default:
      RefuseCase(command, "command_type");
  }
  if (response.response_type_case() != Response::RESPONSE_TYPE_NOT_SET)
    operation.Send(std::move(response));
}

}  // namespace

void ExecutePlan(RemoteSession& remote, const pb::Plan& plan, const pb::UserContext& user,
                 Operation& operation) {
  if (plan.has_command()) return RunCommand(remote, plan.command(), user, operation);
  if (!plan.has_root()) RefuseCase(plan, "op_type");
  Translator translator(remote.session, remote.blobs, operation.cancelled());
  BatchResult result =
      remote.session.Run(*translator.Translate(plan.root()), operation.cancelled());
  SendRows(result, operation);
  translator.observations.append_range(result.observations);
  SendObservations(translator, operation);
}

}  // namespace tailrace::connect
