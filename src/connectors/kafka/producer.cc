#include "connectors/kafka/producer.h"

#include <chrono>
#include <thread>

#include <fmt/format.h>

namespace tailrace::kafka {
namespace {

void PutMaybe(std::string& out, MaybeBytes bytes) {
  PutVarint(out, bytes ? bytes->size() + 1 : 0);
  out.append(bytes.value_or(""));
}

MaybeBytes TakeMaybe(ByteReader& in) {
  const uint64_t size = in.Varint();
  return size == 0 ? MaybeBytes() : in.Take(size - 1);
}

// librdkafka tells an empty value from a null by its pointer.
char* Pointer(MaybeBytes bytes) {
  return const_cast<char*>(!bytes ? nullptr : bytes->empty() ? "" : bytes->data());
}

std::map<std::string, std::string> WithDefaults(const ClientConfig& config,
                                                std::map<std::string, std::string> values) {
  const auto acks = config.values.find("acks");
  const bool all_ack = acks == config.values.end() || acks->second == "all" || acks->second == "-1";
  values.insert({{"delivery.report.only.error", "true"},
                 {"enable.idempotence", all_ack ? "true" : "false"},
                 {"message.max.bytes", "1048576"},
                 {"message.timeout.ms", "0"},
                 {"partitioner", "murmur2_random"},
                 {"queue.buffering.max.kbytes", "32768"},
                 {"topic.metadata.propagation.max.ms", "5000"}});
  if (!all_ack) values.try_emplace("max.in.flight", "1");  // Or a retry could overtake.
  return values;
}

}  // namespace

void Outgoing::Encode(std::string& out) const {
  PutSized(out, topic);
  PutVarint(out, partition + int64_t{1});
  PutMaybe(out, key);
  PutMaybe(out, value);
  PutVarint(out, headers.size());
  for (const auto& [name, bytes] : headers) {
    PutSized(out, name);
    PutMaybe(out, bytes);
  }
}

void Outgoing::Decode(ByteReader& in) {
  topic = in.Sized();
  partition = static_cast<int32_t>(in.Varint() - 1);
  key = TakeMaybe(in);
  value = TakeMaybe(in);
  headers.resize(in.Varint());
  for (auto& [name, bytes] : headers) {
    name = in.Sized();
    bytes = TakeMaybe(in);
  }
}

Producer::Producer(const ClientConfig& config, std::map<std::string, std::string> defaults)
    : client_(RD_KAFKA_PRODUCER, config, WithDefaults(config, std::move(defaults))) {}

void Producer::Contact(const std::string& topic) {
  const std::string doing = topic.empty() ? "connect" : "write to the topic " + topic;
  int misses = 0;
  client_.Persist(doing, [&](int timeout) {
    const rd_kafka_metadata_t* answer = nullptr;
    Code code = rd_kafka_metadata(client_.get(), 0, topic.empty() ? nullptr : client_.Topic(topic),
                                  &answer, timeout);
    const Metadata metadata(answer);
    if (code != kOk || topic.empty()) return code;
    // A broker that creates topics on demand takes a moment to.
    code = metadata->topics[0].err;
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART && ++misses > 30)
      client_.Fail(doing, "it does not exist");
    int64_t low = 0;
    int64_t high = 0;
    // This goes to the address that the leader advertises, which can be wrong where ours is right.
    return code != kOk ? code
                       : rd_kafka_query_watermark_offsets(client_.get(), topic.c_str(), 0, &low,
                                                          &high, timeout);
  });
  if (!topic.empty()) client_.BePatient();
}

std::optional<Client::Undelivered> Producer::Send(const Outgoing& record, Route& route) {
  if (route.handle == nullptr || route.topic != record.topic)
    route = {std::string(record.topic), client_.Topic(record.topic)};
  rd_kafka_headers_t* headers =
      record.headers.empty() ? nullptr : rd_kafka_headers_new(record.headers.size());
  for (const auto& [name, bytes] : record.headers) {
    rd_kafka_header_add(headers, Pointer(name), std::ssize(name), Pointer(bytes),
                        std::ssize(bytes.value_or("")));
  }
  std::unique_ptr<rd_kafka_headers_t, Destroyer<rd_kafka_headers_destroy>> unsent(headers);
  const size_t key_size = record.key.value_or("").size();
  const size_t size = record.value.value_or("").size();
  for (int64_t since = 0;;) {
    const Code code = rd_kafka_producev(
        client_.get(), RD_KAFKA_V_RKT(route.handle), RD_KAFKA_V_PARTITION(record.partition),
        RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_KEY(Pointer(record.key), key_size),
        RD_KAFKA_V_VALUE(Pointer(record.value), size), RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_END);
    if (code == kOk) {
      std::ignore = unsent.release();
      return std::nullopt;
    }
    if (code == RD_KAFKA_RESP_ERR__QUEUE_FULL) {
      if (since == 0) since = SystemClock().Now();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      client_.KeepWaiting("take records", since);
    }
    client_.Poll();
    if (auto earlier = client_.undelivered()) return earlier;
    if (code != RD_KAFKA_RESP_ERR__QUEUE_FULL)
      return Client::Undelivered{code, PlaceOf(key_size + size, record.topic, record.partition)};
  }
}

std::optional<Client::Undelivered> Producer::Flush() {
  const int64_t since = SystemClock().Now();
  while (rd_kafka_flush(client_.get(), 100) != kOk && !client_.undelivered())
    client_.KeepWaiting("take records", since);
  client_.Poll();
  return client_.undelivered();
}

void Producer::Fail(const Client::Undelivered& undelivered) const {
  client_.Fail(undelivered.place,
               fmt::format("{}{}", rd_kafka_err2str(undelivered.code),
                           undelivered.code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE
                               ? ". Filter such records out, or raise kafka.max.request.size and "
                                 "the topic's max.message.bytes"
                               : ""));
}

}  // namespace tailrace::kafka
