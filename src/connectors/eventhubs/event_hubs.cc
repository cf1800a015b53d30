#include "connectors/eventhubs/event_hubs.h"

#include <arrow/type.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "connectors/eventhubs/hub.h"
#include "connectors/eventhubs/properties.h"
#include "connectors/kafka/topic_sink.h"
#include "connectors/kafka/topic_spec.h"
#include "types/ddl.h"
#include "types/size_limits.h"
#include "types/text.h"

namespace tailrace {
namespace {

using kafka::Point;

enum Field : uint8_t {
  kBody,
  kPartition,
  kOffset,
  kSequenceNumber,
  kEnqueuedTime,
  kPublisher,
  kPartitionKey,
  kProperties,
  kSystemProperties
};

void AppendFromHeaders(int field, const rd_kafka_message_t& event, ColumnBuilder& out) {
  auto properties = PropertiesOf(kafka::HeadersOf(event));
  if (field == kPublisher) return kafka::AppendBytes(properties["x-opt-publisher"], out);
  if (field == kPartitionKey) {
    const auto& given = properties["x-opt-partition-key"];
    return kafka::AppendBytes(
        given ? kafka::MaybeBytes(*given) : kafka::BytesAt(event.key, event.key_len), out);
  }
  for (const char* own_column : {"x-opt-offset", "x-opt-sequence-number", "x-opt-enqueued-time"})
    properties.erase(own_column);
  for (const auto& [name, value] : properties) {
    if (IsSystemProperty(name) != (field == kSystemProperties)) continue;
    out.child(0).AppendString(name);
    kafka::AppendBytes(value, out.child(1));
  }
  out.EndList();
}

void Append(int field, kafka::Records events, ColumnBuilder& out) {
  const std::string partition = std::to_string(events[0]->partition);
  for (const rd_kafka_message_t* event : events) {
    switch (field) {
      case kBody:
        out.AppendString(kafka::BytesAt(event->payload, event->len).value_or(""));
        break;
      case kPartition:
        out.AppendString(partition);
        break;
      case kOffset:
        out.AppendNull();
        break;
      case kSequenceNumber:
        out.Append(event->offset);
        break;
      case kEnqueuedTime:
        out.Append(kafka::MicrosOf(*event));
        break;
      default:
        AppendFromHeaders(field, *event, out);
    }
  }
}

// From the connector's EventPosition. Nullopt if it says nothing valid.
std::optional<Point> PointOf(const Json& position) {
  if (const Json number = position.value("seqNo", Json());
      number.is_number_integer() && number >= 0) {
    return Point{Point::Kind::kOffset, number};
  }
  if (const Json offset = position.value("offset", Json()); !offset.is_null()) {
    if (offset == "-1" || offset == -1) return Point{Point::Kind::kEarliest};
    if (offset == "@latest") return Point{Point::Kind::kLatest};
    Refuse(
        "an Event Hubs position by `offset`, which the Kafka endpoint does not know. Give seqNo or "
        "enqueuedTime");
  }
  return ParseTimestamp(position.at("enqueuedTime").get<std::string>(), absl::UTCTimeZone())
      .transform([](int64_t micros) {
        return Point{Point::Kind::kTime, std::max<int64_t>(0, micros / kMicrosPerMilli)};
      });
}

// `key` names one position for all partitions; its plural names one for each.
kafka::Points PointsOf(const Options& options, std::string key, const std::string& hub) {
  kafka::Points points{key, Point{Point::Kind::kLatest}};
  try {
    if (const auto text = options.Get(key))
      points.otherwise = PointOf(Json::parse(WithinJsonLimits(*text))).value();
    points.option = key += 's';
    const Json each = Json::parse(WithinJsonLimits(options.Get(key, "{}")));
    for (const auto& [name, position] : each.items()) {
      points.by_partition[{hub, Json::parse(WithinJsonLimits(name)).at("partitionId")}] =
          PointOf(position).value();
    }
  } catch (const Error&) {
    throw;
  } catch (const std::exception&) {
    options.FailValue(
        key,
        R"(JSON with positions such as {"offset":"-1","seqNo":-1,"enqueuedTime":null,"isInclusive":true})");
  }
  return points;
}

}  // namespace

SourcePtr OpenEventHubsSource(const ReadSpec& read, const Settings& settings) {
  const Options& options = read.options;
  if (read.schema) Refuse("a schema for an Event Hubs source, which has a fixed one");
  const Hub hub(options);
  return kafka::OpenTopics(
      {.identity = "eventhubs",
       .description = fmt::format("EventHubsSource[{}]", hub.name),
       .config = {hub.kafka, settings.conf},
       .subscription = kafka::Subscription{{hub.name}},
       .start = PointsOf(options, "eventhubs.startingPosition", hub.name),
       .end = PointsOf(options, "eventhubs.endingPosition", hub.name),
       .fail_on_data_loss = options.GetBool("failOnDataLoss", true),
       .max_per_trigger =
           options.GetInt(options.Has("maxEventsPerTrigger") ? "maxEventsPerTrigger"
                                                             : "eventhubs.maxEventsPerTrigger",
                          1),
       .max_per_partition = 1000,
       .fields = ParseSchemaOrType("body BINARY, partition STRING, offset STRING, sequenceNumber "
                                   "LONG, enqueuedTime TIMESTAMP, publisher STRING, "
                                   "partitionKey STRING, properties MAP<STRING, STRING>, "
                                   "systemProperties MAP<STRING, STRING>")
                     ->fields(),
       .append = Append});
}

std::unique_ptr<Sink> OpenEventHubsSink(const WriteSpec& spec, const Settings& settings) {
  using kafka::FindColumn;
  const Hub hub(spec.options);
  kafka::Destination destination{
      .description = fmt::format("EventHubsSink[{}]", hub.name),
      .config = {hub.kafka, settings.conf},
      .topic = hub.name,
      .partition_column = std::max(FindColumn(spec.fields, "partition", {"string"}),
                                   FindColumn(spec.fields, "partitionId", {"string"})),
      .key_column = FindColumn(spec.fields, "partitionKey", {"string"}),
      .value_column = FindColumn(spec.fields, "body", {"string", "binary"}),
      .headers_column = FindColumn(spec.fields, "properties", {"map<string,string>"})};
  if (destination.value_column < 0)
    FailAnalysis("KAFKA_COLUMN_MISSING", "Rows for Event Hubs need a column `body`.");
  return kafka::OpenTopicSink(std::move(destination), spec, settings.conf);
}

}  // namespace tailrace
