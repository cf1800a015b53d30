#include "connect/streaming_commands.h"

#include <chrono>
#include <thread>

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>

#include "connect/sessions.h"
#include "plan/explain_stages.h"
#include "plan/resolver.h"
#include "python/function.h"
#include "session/function_sinks.h"
#include "session/writes.h"
#include "sql/parser.h"

namespace tailrace::connect {
namespace {

using Start = pb::WriteStreamOperationStart;

Trigger TriggerOf(const Start& start) {
  if (start.has_continuous_checkpoint_interval()) Refuse("the continuous trigger");
  if (start.available_now()) return {Trigger::Kind::kAvailableNow};
  if (start.once()) return {Trigger::Kind::kOnce};
  if (!start.has_processing_time_interval()) return {};
  const int64_t interval =
      plan::SpanMicros(MakeLiteral(StringConstant(start.processing_time_interval())),
                       "The trigger's interval", false);
  if (interval < 0) {
    Fail(ErrorKind::kIllegalArgument, "INVALID_TRIGGER",
         "The trigger's interval cannot be negative.");
  }
  return {.interval_micros = interval};
}

void SetId(const StreamingQuery& query, pb::StreamingQueryInstanceId& id) {
  id.set_id(query.identity().id);
  id.set_run_id(query.identity().run_id);
}

void Describe(const StreamingQuery& query,
              pb::StreamingQueryManagerCommandResult::StreamingQueryInstance& out) {
  SetId(query, *out.mutable_id());
  if (query.identity().name) out.set_name(*query.identity().name);
}

template <typename Command>
std::optional<int64_t> TimeoutOf(const Command& command) {
  return command.has_timeout_ms() ? std::optional(command.timeout_ms()) : std::nullopt;
}

}  // namespace

OutputMode ToOutputMode(const std::string& given) {
  const std::string name = absl::AsciiStrToLower(given);
  if (name.empty() || name == "append") return OutputMode::kAppend;
  if (name == "update") return OutputMode::kUpdate;
  if (name == "complete") return OutputMode::kComplete;
  Fail(ErrorKind::kIllegalArgument, "STREAMING_OUTPUT_MODE.INVALID",
       "Invalid streaming output mode: {}. Accepted output modes are 'Append', 'Complete', "
       "'Update'.",
       given);
}

void StartQuery(RemoteSession& remote, Translator& translator, const Start& start,
                pb::WriteStreamOperationStartResult& result) {
  Session& session = remote.session;
  // As in Spark, only tables have clustering; plain files ignore it.
  if (start.clustering_column_names_size() > 0 &&
      (start.has_table_name() || absl::EqualsIgnoreCase(start.format(), "delta")))
    Refuse("clusterBy for tables");
  WriteRequest request{translator.Translate(start.input()),
                       WriteSpec{.format = start.format(),
                                 .path = start.path(),
                                 .partition_by = {start.partitioning_column_names().begin(),
                                                  start.partitioning_column_names().end()},
                                 .options = ToOptions(start.options()),
                                 .output_mode = ToOutputMode(start.output_mode())}};
  if (start.has_table_name()) request.table = sql::ParseTableName(start.table_name());
  if (start.has_foreach_batch() || start.has_foreach_writer()) {
    request.spec.format = "foreach";
    request.open_sink = [&](const Fields& fields, bool sorted) {
      if (start.has_foreach_writer())
        return OpenForeachSink(ToSinkFunction(start.foreach_writer(), python::kForeach), fields,
                               session.conf().settings());
      return OpenForeachBatchSink(ToSinkFunction(start.foreach_batch(), python::kForeachBatch),
                                  fields, session, remote.sessions.OpenCopy(session), sorted);
    };
  }
  const auto name =
      start.query_name().empty() ? request.spec.options.Get("queryName") : start.query_name();
  const QueryPtr query = StartStream(session, std::move(request), TriggerOf(start), name);
  SetId(*query, *result.mutable_query_id());
  result.set_name(name.value_or(""));
  if (session.queries().HasListener())
    result.set_query_started_event_json(query->StartedEventJson());
}

void AnswerQueryCommand(QueryManager& queries, const pb::StreamingQueryCommand& command,
                        const Operation& operation, pb::StreamingQueryCommandResult& result) {
  const QueryPtr query = queries.FindRun(command.query_id().run_id());
  if (!query) {
    Fail(ErrorKind::kIllegalArgument, "STREAMING_QUERY_NOT_FOUND",
         "Streaming query {} is not found.", command.query_id().id());
  }
  SetId(*query, *result.mutable_query_id());
  using enum pb::StreamingQueryCommand::CommandCase;
  switch (command.command_case()) {
    case kStatus: {
      const StreamingQuery::Status status = query->status();
      result.mutable_status()->set_status_message(status.message);
      result.mutable_status()->set_is_data_available(status.data_available);
      result.mutable_status()->set_is_trigger_active(status.trigger_active);
      return result.mutable_status()->set_is_active(status.active);
    }
    case kLastProgress:
    case kRecentProgress: {
      const auto recent = query->RecentProgress(command.has_last_progress() ? 1 : SIZE_MAX);
      return result.mutable_recent_progress()->mutable_recent_progress_json()->Assign(
          recent.begin(), recent.end());
    }
    case kStop:
      return query->Stop();
    case kProcessAllAvailable:
      operation.Await(std::nullopt,
                      std::bind_front(&StreamingQuery::AwaitProcessed, query, query->TakeTicket()));
      return;
    case kExplain:
      return result.mutable_explain()->set_result(
          plan::ChooseStages(query->explanation(), command.explain().extended()));
    case kException:
      result.mutable_exception();
      if (const auto failure = query->failure()) {
        result.mutable_exception()->set_exception_message(
            std::string("org.apache.spark.sql.streaming.StreamingQueryException: ") +
            failure->what());
        result.mutable_exception()->set_error_class(failure->condition());
      }
      return;
    case kAwaitTermination:
      return result.mutable_await_termination()->set_terminated(
          operation.Await(TimeoutOf(command.await_termination()),
                          std::bind_front(&StreamingQuery::AwaitTermination, query)));
    default:
      RefuseCase(command, "command");
  }
}

void AnswerManagerCommand(QueryManager& queries, const pb::StreamingQueryManagerCommand& command,
                          const Operation& operation,
                          pb::StreamingQueryManagerCommandResult& result) {
  using enum pb::StreamingQueryManagerCommand::CommandCase;
  switch (command.command_case()) {
    case kActive:
      result.mutable_active();
      for (const QueryPtr& query : queries.Active())
        Describe(*query, *result.mutable_active()->add_active_queries());
      return;
    case kGetQuery:
      for (const QueryPtr& query : queries.Active()) {
        if (query->identity().id == command.get_query()) Describe(*query, *result.mutable_query());
      }
      return;
    case kAwaitAnyTermination:
      return result.mutable_await_any_termination()->set_terminated(
          operation.Await(TimeoutOf(command.await_any_termination()),
                          std::bind_front(&QueryManager::AwaitAnyTermination, &queries)));
    case kResetTerminated:
      queries.ResetTerminated();
      return result.set_reset_terminated(true);
    default:
      RefuseCase(command, "command");
  }
}

void ServeListenerBus(RemoteSession& remote, Operation& operation) {
  const int removed = remote.listeners_removed;
  // Events go out together, a few times a second: the client deadlocks if one is in flight when it
  // removes its last listener, and each response costs it a call to release.
  std::mutex mutex;
  Response events;
  remote.session.queries().Listen([&](const QueryEvent& event) {
    constexpr std::array kTypes = {pb::QUERY_PROGRESS_EVENT, pb::QUERY_IDLE_EVENT,
                                   pb::QUERY_TERMINATED_EVENT};
    const std::scoped_lock lock(mutex);
    auto& added = *events.mutable_streaming_query_listener_events_result()->add_events();
    added.set_event_json(event.json());
    added.set_event_type(kTypes.at(static_cast<size_t>(event.kind)));
  });
  const absl::Cleanup unlisten = [&] { remote.session.queries().Listen(nullptr); };
  Response added;
  added.mutable_streaming_query_listener_events_result()->set_listener_bus_listener_added(true);
  operation.Send(std::move(added));
  operation.Await(std::nullopt, [&](int64_t micros) {
    std::this_thread::sleep_for(std::chrono::microseconds(micros));
    if (remote.listeners_removed != removed) return true;
    const std::scoped_lock lock(mutex);
    if (events.has_streaming_query_listener_events_result())
      operation.Send(std::exchange(events, {}));
    return false;
  });
}

}  // namespace tailrace::connect
