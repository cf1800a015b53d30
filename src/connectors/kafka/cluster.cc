#include "connectors/kafka/cluster.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include <arrow/array/array_base.h>
#include <fmt/format.h>

#include "base/log.h"

namespace tailrace::kafka {
namespace {

PartitionList ListOf(const Offsets& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [partition, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), partition.topic.c_str(), partition.number)
        ->offset = offset;
  }
  return list;
}

}  // namespace

Cluster::Cluster(const TopicSpec& spec)
    : subscription_(spec.subscription),
      client_(RD_KAFKA_CONSUMER, spec.config,
              {{"isolation.level", "read_committed"}, {"allow.auto.create.topics", "false"}}) {
  for (const std::string& topic : subscription_.topics) client_.Topic(topic);
}

bool Cluster::Matches(const std::string& topic) {
  if (subscription_.pattern.empty()) return true;
  const auto [match, is_new] = matches_.try_emplace(topic);
  if (is_new && !topic.starts_with("__")) {
    const ExprPtr pattern = MakeLiteral(StringConstant("\\A(?:" + subscription_.pattern + ")\\z"));
    match->second = !TrueRows(*ConstantValue(MakeCall(
                                  "rlike", {MakeLiteral(StringConstant(topic)), pattern}, {})))
                         .empty();
  }
  return match->second;
}

Cluster::Layout Cluster::Describe() {
  Metadata metadata;
  client_.Persist("list the topics", [&](int timeout) {
    const rd_kafka_metadata_t* answer = nullptr;
    const Code code = rd_kafka_metadata(client_.get(), subscription_.pattern.empty() ? 0 : 1,
                                        nullptr, &answer, timeout);
    metadata.reset(answer);
    return code;
  });
  Layout layout;
  std::set<std::string> names;
  for (const auto& topic : std::span(metadata->topics, metadata->topic_cnt)) {
    if (!Matches(topic.topic)) continue;
    if (IsRefusal(topic.err))
      client_.Fail(fmt::format("read the topic {}", topic.topic), rd_kafka_err2str(topic.err));
    if (topic.partition_cnt > 0) names.insert(topic.topic);
    for (int32_t number = 0; number < topic.partition_cnt; ++number) {
      const Partition partition{topic.topic, number};
      if (subscription_.assigned.empty() ||
          std::ranges::contains(subscription_.assigned, partition)) {
        layout.partitions.push_back(partition);
      }
    }
  }
  std::ranges::sort(layout.partitions);
  for (const Partition& partition : subscription_.assigned) {
    if (!std::ranges::binary_search(layout.partitions, partition))
      layout.missing = "the partition " + partition.Name();
  }
  for (const std::string& topic : subscription_.topics) {
    if (!names.contains(topic)) layout.missing = "the topic " + topic;
  }
  layout.topic_ids = IdsOf(names);
  return layout;
}

// A broker can hear of a new topic a moment after its creator does.
Cluster::Layout Cluster::DescribeInFull() {
  for (int attempt = 0;; ++attempt) {
    Layout layout = Describe();
    if (layout.missing.empty()) return layout;
    if (attempt == 10) client_.Fail("read " + layout.missing, "it does not exist");
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

TopicIds Cluster::IdsOf(const std::set<std::string>& topics) {
  if (topics.empty()) return {};
  std::vector<const char*> names;
  for (const std::string& topic : topics) names.push_back(topic.c_str());
  const std::unique_ptr<rd_kafka_TopicCollection_t, Destroyer<rd_kafka_TopicCollection_destroy>>
      wanted(rd_kafka_TopicCollection_of_topic_names(names.data(), topics.size()));
  Event answer;
  client_.Persist("describe the topics", [&](int timeout) {
    answer = client_.Ask(timeout, [&](auto* options, auto* queue) {
      rd_kafka_DescribeTopics(client_.get(), wanted.get(), options, queue);
    });
    return answer ? rd_kafka_event_error(answer.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT;
  });
  size_t count = 0;
  const auto** described = rd_kafka_DescribeTopics_result_topics(
      rd_kafka_event_DescribeTopics_result(answer.get()), &count);
  TopicIds ids;
  for (const auto* topic : std::span(described, count)) {
    const rd_kafka_Uuid_t* id = rd_kafka_TopicDescription_topic_id(topic);
    if (id != nullptr && rd_kafka_Uuid_most_significant_bits(id) != 0) {
      ids[rd_kafka_TopicDescription_name(topic)] = rd_kafka_Uuid_base64str(id);
    }
  }
  return ids;
}

Offsets Cluster::Lookup(const Offsets& times) {
  Offsets found;
  if (times.empty()) return found;
  client_.Persist("look up offsets", [&](int timeout) {
    found.clear();
    const PartitionList list = ListOf(times);
    Code code = rd_kafka_offsets_for_times(client_.get(), list.get(), timeout);
    for (const auto& entry : std::span(list->elems, list->cnt)) {
      if (entry.err != kOk && !IsUnknown(code)) code = entry.err;
      found[{entry.topic, entry.partition}] = entry.offset;
    }
    if (!IsUnknown(code)) return code;
    found.clear();
    return kOk;
  });
  return found;
}

Offsets Cluster::Resolve(const std::vector<Partition>& partitions, Point::Kind end) {
  return Resolve(partitions, {.otherwise = Point{end}});
}

Offsets Cluster::Resolve(const std::vector<Partition>& partitions, const Points& points) {
  const auto fail = [&](const Partition& partition, std::string_view problem) {
    Fail(ErrorKind::kIllegalArgument, "KAFKA_OFFSETS_DO_NOT_MATCH", "The option {} {} {}.",
         points.option, problem, partition.Name());
  };
  for (const auto& [partition, point] : points.by_partition) {
    if (!std::ranges::contains(partitions, partition))
      fail(partition, "names a partition that is not read:");
  }
  Offsets given;
  Offsets times;
  for (const Partition& partition : partitions) {
    const auto own = points.by_partition.find(partition);
    const auto point = own == points.by_partition.end() ? points.otherwise : own->second;
    if (!point) fail(partition, "must list every partition, but lacks");
    (point->kind == Point::Kind::kOffset ? given : times)[partition] =
        point->kind == Point::Kind::kEarliest ? RD_KAFKA_OFFSET_BEGINNING
        : point->kind == Point::Kind::kLatest ? RD_KAFKA_OFFSET_END
                                              : point->value;
  }
  Offsets found = Lookup(times);
  Offsets past_end;
  for (const auto& [partition, offset] : found) {
    if (offset >= 0) continue;
    if (!points.time_may_be_past_end) fail(partition, "gives a time after the last record of");
    past_end[partition] = RD_KAFKA_OFFSET_END;
  }
  std::erase_if(found, [](const auto& entry) { return entry.second < 0; });
  found.merge(Lookup(past_end));
  found.merge(given);
  return found.size() == partitions.size() ? found : Offsets();
}

void Cluster::Commit(const std::string& group, const Offsets& offsets) {
  const std::unique_ptr<rd_kafka_AlterConsumerGroupOffsets_t,
                        Destroyer<rd_kafka_AlterConsumerGroupOffsets_destroy>>
      change(rd_kafka_AlterConsumerGroupOffsets_new(group.c_str(), ListOf(offsets).get()));
  const Event answer = client_.Ask(3000, [&](auto* options, auto* queue) {
    auto* only = change.get();
    rd_kafka_AlterConsumerGroupOffsets(client_.get(), &only, 1, options, queue);
  });
  Code code = answer ? rd_kafka_event_error(answer.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT;
  if (code == kOk) {
    size_t count = 0;
    const auto* list =
        rd_kafka_group_result_partitions(rd_kafka_AlterConsumerGroupOffsets_result_groups(
            rd_kafka_event_AlterConsumerGroupOffsets_result(answer.get()), &count)[0]);
    if (list != nullptr && list->cnt > 0) code = list->elems[0].err;
  }
  if (!std::exchange(commit_failed_, code != kOk) && code != kOk) {
    Log(LogLevel::kWarning, "Could not commit offsets to the Kafka group {}: {}", group,
        rd_kafka_err2str(code));
  }
}

}  // namespace tailrace::kafka
