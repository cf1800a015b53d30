// Spark's options and columns for writing to Kafka.
#include <absl/strings/ascii.h>

#include "connectors/kafka/kafka.h"
#include "connectors/kafka/topic_sink.h"
#include "formats/file_format.h"

namespace tailrace {

std::unique_ptr<Sink> OpenKafkaSink(const WriteSpec& spec, const Settings& settings) {
  using kafka::FindColumn;
  const std::string topic(absl::StripAsciiWhitespace(spec.options.Get("topic", "")));
  const Fields& fields = spec.fields;
  kafka::Destination destination{
      .description = "KafkaSink[" + topic + "]",
      .config = {spec.options, settings.conf},
      .topic = topic,
      .topic_column = topic.empty() ? FindColumn(fields, "topic", {"string"}) : -1,
      .partition_column = FindColumn(fields, "partition", {"int"}),
      .key_column = FindColumn(fields, "key", {"string", "binary"}),
      .value_column = FindColumn(fields, "value", {"string", "binary"}),
      .headers_column = FindColumn(fields, "headers", {"array<struct<key:string,value:binary>>"})};
  if (FindField(fields, "value") < 0)
    FailAnalysis("KAFKA_COLUMN_MISSING", "Rows for Kafka need a column `value`.");
  if (topic.empty() && destination.topic_column < 0) {
    FailAnalysis("KAFKA_COLUMN_MISSING",
                 "Rows for Kafka need a column `topic`, unless the option `topic` is set.");
  }
  return kafka::OpenTopicSink(std::move(destination), spec, settings.conf);
}

}  // namespace tailrace
