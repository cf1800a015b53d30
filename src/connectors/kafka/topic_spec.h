// What to read from a cluster, whichever connector's options said so.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "connectors/kafka/client_config.h"
#include "connectors/kafka/offsets.h"
#include "plan/source.h"

struct rd_kafka_message_s;

namespace tailrace {
class ColumnBuilder;
}

namespace tailrace::kafka {

struct Subscription {
  std::vector<std::string> topics;
  std::string pattern;              // If set, in place of `topics`.
  std::vector<Partition> assigned;  // If set, only these.
};

// A place in a partition.
struct Point {
  enum class Kind : uint8_t { kEarliest, kLatest, kOffset, kTime } kind;
  int64_t value = 0;  // An offset, or milliseconds since the epoch.
};

struct Points {
  std::string option;  // For errors.
  std::optional<Point> otherwise;
  std::map<Partition, Point> by_partition;
  bool time_may_be_past_end = true;
};

using Records = std::span<rd_kafka_message_s* const>;

struct TopicSpec {
  std::string identity;
  std::string description;
  ClientConfig config;
  Options connection;  // The options that `config` was made from.
  Subscription subscription;
  Points start;
  Points end;  // For batch reads.
  bool fail_on_data_loss = true;

  std::optional<int64_t> max_per_trigger;
  std::optional<int64_t> max_per_partition;  // Applies if `max_per_trigger` is absent.
  int64_t min_per_trigger = 0;
  int64_t max_delay_micros = 0;

  Fields fields;
  // Appends one field of each record.
  void (*append)(int field, Records records, ColumnBuilder& out);

  // Fails, or with failOnDataLoss off, warns.
  void ReportLoss(std::string_view what) const;
};

SourcePtr OpenTopics(TopicSpec spec);

}  // namespace tailrace::kafka
