#include "pipelines/event_log.h"

#include <arrow/type.h>

#include "pipelines/graph.h"
#include "session/writes.h"
#include "types/ddl.h"

namespace tailrace::pipelines {
namespace {

ArrayPtr Text(const std::string& text) {
  return text.empty() ? NullArray(arrow::utf8(), 1) : StringConstant(ValidText(text));
}

ArrayPtr Number(std::optional<int64_t> number) {
  return number ? IntegerConstant(*number, arrow::int64()) : NullArray(arrow::int64(), 1);
}

void Register(const Warehouse& warehouse, const Location& folder, const std::string& pipeline,
              const Fields& fields) {
  const TableName name{"event_log", PlainName(pipeline)};
  // A managed table of that name is someone else's.
  const auto entry = warehouse.Find(name);
  if (entry && (entry->location.empty() || entry->location == folder.Name())) return;
  warehouse.CreateDatabase(name.database);
  warehouse.Put(name, {"delta", folder.Name(), fields}, true);
}

}  // namespace

void AppendEvents(Session& session, const Location& folder, const std::string& pipeline,
                  const std::string& update_id, const std::vector<Event>& events) {
  static const Fields kFields =
      ParseSchemaOrType(
          "timestamp TIMESTAMP, update_id STRING, event_type STRING, flow STRING, target STRING, "
          "state STRING, message STRING, num_rows BIGINT, duration_ms BIGINT, expectation STRING, "
          "action STRING, passed BIGINT, failed BIGINT")
          ->fields();
  std::vector<std::vector<ArrayPtr>> rows;
  for (const Event& event : events) {
    const ExpectationCount rule = event.expectation.value_or(ExpectationCount());
    rows.push_back(
        {IntegerConstant(event.micros, TimestampType()), Text(update_id), Text(event.type),
         Text(event.flow), Text(event.target), Text(event.state), Text(event.message),
         Number(event.rows), Number(event.busy_micros.transform([](int64_t micros) {
           return micros / kMicrosPerMilli;
         })),
         Text(rule.name), Text(rule.action),
         Number(event.expectation.transform([](const auto& count) { return count.passed; })),
         Number(event.expectation.transform([](const auto& count) { return count.failed; }))});
  }
  const WriteSpec spec{.format = "delta", .path = folder.Uri(), .save_mode = SaveMode::kAppend};
  WriteBatch(session, {ResultTable(kFields, rows), spec}, false);
  if (!pipeline.empty()) Register(session.engine().warehouse(), folder, pipeline, kFields);
}

}  // namespace tailrace::pipelines
