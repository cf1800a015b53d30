// The calls that answer at once: AnalyzePlan and Config.
#include <limits>

#include <arrow/type.h>

#include "connect/data.h"
#include "connect/remote_session.h"
#include "connect/translator.h"
#include "plan/explain_stages.h"
#include "types/ddl.h"
#include "types/type_names.h"

namespace tailrace::connect {

namespace {

void AnswerCaching(RemoteSession& remote, const pb::AnalyzePlanRequest& request,
                   pb::AnalyzePlanResponse& response) {
  const std::scoped_lock lock(remote.mutex);
  auto& levels = remote.storage_levels;
  if (request.has_persist()) {
    levels.emplace(request.persist().relation().common().plan_id(),
                   request.persist().storage_level());
    response.mutable_persist();
  } else if (request.has_unpersist()) {
    levels.erase(request.unpersist().relation().common().plan_id());
    response.mutable_unpersist();
  } else {
    pb::StorageLevel& level = *response.mutable_get_storage_level()->mutable_storage_level();
    level.set_replication(1);
    if (const auto found = levels.find(request.get_storage_level().relation().common().plan_id());
        found != levels.end())
      level = found->second;
  }
}

}  // namespace

void AnswerAnalyze(RemoteSession& remote, const pb::AnalyzePlanRequest& request,
                   pb::AnalyzePlanResponse& response) {
  Session& session = remote.session;
  const std::atomic<bool> cancelled = false;
  const auto relation = [&](const auto& call) {
    return Translator(session, remote.blobs, cancelled).Translate(call.plan().root());
  };
  const auto fields = [&](const auto& call) {
    return plan::FieldsOf(session.Analyze(*relation(call)).columns);
  };
  using enum pb::AnalyzePlanRequest::AnalyzeCase;
  switch (request.analyze_case()) {
    case kSchema:
      return ToProto(*arrow::struct_(fields(request.schema())),
                     *response.mutable_schema()->mutable_schema());
    case kExplain:
      return response.mutable_explain()->set_explain_string(
          plan::ChooseStages(session.Explain(*relation(request.explain())),
                             request.explain().explain_mode() ==
                                 pb::AnalyzePlanRequest::Explain::EXPLAIN_MODE_EXTENDED));
    case kTreeString: {
      const int level = request.tree_string().level();
      return response.mutable_tree_string()->set_tree_string(TreeString(
          fields(request.tree_string()), level > 0 ? level : std::numeric_limits<int>::max()));
    }
    case kIsLocal:
      return response.mutable_is_local()->set_is_local(
          request.is_local().plan().root().has_local_relation());
    case kIsStreaming:
      return response.mutable_is_streaming()->set_is_streaming(
          session.Analyze(*relation(request.is_streaming())).root->streaming);
    case kSparkVersion:
      return response.mutable_spark_version()->set_version("4.1.2");
    case kDdlParse:
      return ToProto(*ParseSchemaOrType(request.ddl_parse().ddl_string()),
                     *response.mutable_ddl_parse()->mutable_parsed());
    // Caching is a hint, and is not taken.
    case kPersist:
    case kUnpersist:
    case kGetStorageLevel:
      return AnswerCaching(remote, request, response);
    case kJsonToDdl: {
      std::string ddl;
      for (const FieldPtr& field : ParseFields(request.json_to_ddl().json_string())) {
        ddl += (ddl.empty() ? "" : ",") + QuoteIfNeeded(field->name()) + " " +
               SqlName(*field->type()) + (field->nullable() ? "" : " NOT NULL");
      }
      return response.mutable_json_to_ddl()->set_ddl_string(ddl);
    }
    default:
      RefuseCase(request, "analyze");
  }
}

void AnswerConfig(Conf& conf, const pb::ConfigRequest::Operation& request,
                  pb::ConfigResponse& response) {
  const auto add = [&](const std::string& key, const std::optional<std::string>& value) {
    pb::KeyValue& pair = *response.add_pairs();
    pair.set_key(key);
    if (value) pair.set_value(*value);
  };
  for (const pb::KeyValue& pair : request.set().pairs()) {
    conf.Set(pair.key(), pair.value(), request.set().silent());
  }
  for (const std::string& key : request.unset().keys()) conf.Unset(key);
  for (const std::string& key : request.get().keys()) {
    if (!conf.Get(key))
      Fail(ErrorKind::kRuntime, "SQL_CONF_NOT_FOUND", "The setting \"{}\" is not set.", key);
    add(key, conf.Get(key));
  }
  for (const std::string& key : request.get_option().keys()) add(key, conf.Get(key));
  for (const pb::KeyValue& pair : request.get_with_default().pairs()) {
    const auto value = conf.Get(pair.key());
    add(pair.key(), value || !pair.has_value() ? value : pair.value());
  }
  for (const std::string& key : request.is_modifiable().keys()) {
    add(key,
        key.starts_with("spark.sql.") || key.starts_with("spark.tailrace.") ? "true" : "false");
  }
  if (!request.has_get_all()) return;
  const std::string& prefix = request.get_all().prefix();
  for (const Options all = conf.explicit_values(); const auto& [key, value] : all.entries()) {
    if (key.starts_with(prefix)) add(key.substr(prefix.size()), value);
  }
}

}  // namespace tailrace::connect
