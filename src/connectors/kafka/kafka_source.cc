// Spark's options and columns for reading Kafka.
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <arrow/type.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "connectors/kafka/kafka.h"
#include "connectors/kafka/record_fields.h"
#include "connectors/kafka/topic_spec.h"
#include "types/ddl.h"
#include "types/size_limits.h"

namespace tailrace {
namespace {

using kafka::Point;

enum Field : uint8_t {
  kKey,
  kValue,
  kTopic,
  kPartition,
  kOffset,
  kTimestamp,
  kTimestampType,
  kHeaders
};

void AppendHeaders(const kafka::Headers& headers, ColumnBuilder& out) {
  if (headers.empty()) return out.AppendNull();
  for (const auto& [name, value] : headers) {
    out.child(0).child(0).AppendString(name);
    kafka::AppendBytes(value, out.child(0).child(1));
    out.child(0).EndStruct();
  }
  out.EndList();
}

void Append(int field, kafka::Records records, ColumnBuilder& out) {
  const std::string_view topic = rd_kafka_topic_name(records[0]->rkt);
  for (const rd_kafka_message_t* record : records) {
    switch (field) {
      case kKey:
        kafka::AppendBytes(kafka::BytesAt(record->key, record->key_len), out);
        break;
      case kValue:
        kafka::AppendBytes(kafka::BytesAt(record->payload, record->len), out);
        break;
      case kTopic:
        out.AppendString(topic);
        break;
      case kPartition:
        out.Append(record->partition);
        break;
      case kOffset:
        out.Append(record->offset);
        break;
      case kTimestamp:
        out.Append(kafka::MicrosOf(*record));
        break;
      case kTimestampType: {
        rd_kafka_timestamp_type_t type{};
        rd_kafka_message_timestamp(record, &type);
        out.Append<int32_t>(type - 1);  // Java counts from -1.
        break;
      }
      default:
        AppendHeaders(kafka::HeadersOf(*record), out);
    }
  }
}

kafka::Subscription SubscriptionOf(const Options& options) {
  if (options.Has("subscribe") + options.Has("subscribePattern") + options.Has("assign") != 1) {
    Fail(ErrorKind::kIllegalArgument, "INVALID_OPTION_VALUE",
         "A Kafka source needs exactly one of the options subscribe, subscribePattern and assign.");
  }
  kafka::Subscription subscription{
      .pattern = std::string(absl::StripAsciiWhitespace(options.Get("subscribePattern", "")))};
  for (const std::string_view topic :
       absl::StrSplit(options.Get("subscribe", ""), ',', absl::SkipWhitespace())) {
    subscription.topics.emplace_back(absl::StripAsciiWhitespace(topic));
  }
  const Json assigned = Json::parse(WithinJsonLimits(options.Get("assign", "{}")), nullptr, false);
  const auto fail = [&] { options.FailValue("assign", R"(JSON such as {"topic":[0,1]})"); };
  if (!assigned.is_object()) fail();
  for (const auto& [topic, numbers] : assigned.items()) {
    if (!numbers.is_array() || numbers.empty()) fail();
    subscription.topics.push_back(topic);
    for (const Json& number : numbers) {
      if (!number.is_number_unsigned()) fail();
      subscription.assigned.push_back({topic, number});
    }
  }
  if (subscription.topics.empty() && subscription.pattern.empty()) {
    Fail(ErrorKind::kIllegalArgument, "INVALID_OPTION_VALUE",
         "The Kafka source's subscription names no topic.");
  }
  return subscription;
}

// From {"topic":{"0":23,"1":-1}}, where -1 and -2 are the latest and earliest offset.
kafka::Points PointsFromJson(const Options& options, const std::string& key, Point::Kind kind) {
  const auto fail = [&] {
    options.FailValue(key,
                      fmt::format(R"({}JSON such as {{"topic":{{"0":23,"1":42}}}})",
                                  kind == Point::Kind::kOffset ? "earliest, latest, or " : ""));
  };
  const auto values = kafka::ParseOffsetsJson(*options.Get(key));
  if (!values) fail();
  kafka::Points points{key};
  for (const auto& [partition, value] : *values) {
    if (value < -2) fail();
    points.by_partition[partition] = {value == -2   ? Point::Kind::kEarliest
                                      : value == -1 ? Point::Kind::kLatest
                                                    : kind,
                                      value};
  }
  return points;
}

// `which` is "starting" or "ending".
kafka::Points PointsOf(const Options& options, const std::string& which, Point::Kind otherwise) {
  if (const auto time = options.GetInt(which + "Timestamp", 0))
    return {which + "Timestamp", Point{Point::Kind::kTime, *time}};
  if (options.Has(which + "OffsetsByTimestamp"))
    return PointsFromJson(options, which + "OffsetsByTimestamp", Point::Kind::kTime);
  const std::string key = which + "Offsets";
  const std::string word = absl::AsciiStrToLower(absl::StripAsciiWhitespace(options.Get(key, "")));
  if (word == "earliest" || word == "latest")
    return {key, Point{word == "latest" ? Point::Kind::kLatest : Point::Kind::kEarliest}};
  return options.Has(key) ? PointsFromJson(options, key, Point::Kind::kOffset)
                          : kafka::Points{key, Point{otherwise}};
}

void RequireNever(const Options& options, const kafka::Points& points, Point::Kind kind,
                  std::string_view expected) {
  bool found = points.otherwise && points.otherwise->kind == kind;
  for (const auto& [partition, point] : points.by_partition) found = found || point.kind == kind;
  if (found) options.FailValue(points.option, expected);
}

}  // namespace

SourcePtr OpenKafkaSource(const ReadSpec& read, const Settings& settings) {
  const Options& options = read.options;
  if (read.schema) Refuse("a schema for a Kafka source, which has a fixed one");
  kafka::TopicSpec spec{
      // With no address or topic in it, a change of those cannot pass for a new source and skip
      // rows.
      .identity = "kafka",
      .config = {options, settings.conf},
      .subscription = SubscriptionOf(options),
      .start = PointsOf(options, "starting",
                        read.streaming ? Point::Kind::kLatest : Point::Kind::kEarliest),
      .end = PointsOf(options, "ending", Point::Kind::kLatest),
      .fail_on_data_loss = options.GetBool("failOnDataLoss", true),
      .max_per_trigger = options.GetInt("maxOffsetsPerTrigger", 1),
      .min_per_trigger = options.GetInt("minOffsetsPerTrigger", 0).value_or(0),
      .max_delay_micros = options.GetDuration("maxTriggerDelay").value_or(900 * kMicrosPerSecond),
      .fields =
          ParseSchemaOrType("key BINARY, value BINARY, topic STRING, partition INT, offset LONG, "
                            "timestamp TIMESTAMP, "
                            "timestampType INT, headers ARRAY<STRUCT<key: STRING, value: BINARY>>")
              ->fields(),
      .append = Append};
  if (!options.GetBool("includeHeaders", false)) spec.fields.pop_back();
  const std::string strategy =
      absl::AsciiStrToLower(options.Get("startingOffsetsByTimestampStrategy", "error"));
  if (strategy != "error" && strategy != "latest")
    options.FailValue("startingOffsetsByTimestampStrategy", "error or latest");
  spec.start.time_may_be_past_end = strategy == "latest";
  if (spec.min_per_trigger > spec.max_per_trigger.value_or(INT64_MAX)) {
    options.FailValue("minOffsetsPerTrigger", "no more than maxOffsetsPerTrigger");
  }
  if (read.streaming) {
    options.RefuseAny("Kafka streams",
                      {"endingOffsets", "endingTimestamp", "endingOffsetsByTimestamp"});
  } else {
    RequireNever(options, spec.start, Point::Kind::kLatest,
                 "a start other than latest for a batch read");
    RequireNever(options, spec.end, Point::Kind::kEarliest, "an end other than earliest");
  }
  const kafka::Subscription& topics = spec.subscription;
  spec.description = fmt::format("KafkaV2[{}[{}]]",
                                 !topics.pattern.empty()   ? "SubscribePattern"
                                 : topics.assigned.empty() ? "Subscribe"
                                                           : "Assign",
                                 topics.pattern + absl::StrJoin(topics.topics, ", "));
  for (const auto& [key, value] : options.entries()) {
    if (absl::StartsWithIgnoreCase(key, "kafka.")) spec.connection.Set(key, value);
  }
  return kafka::OpenTopics(std::move(spec));
}

}  // namespace tailrace
