// The least that a relay between two topics must do: no checkpoint, and no look at the records.
// Usage: bare_relay BROKER SOURCE SINK PARTITIONS
#include <map>
#include <string>

#include <librdkafka/rdkafka.h>

namespace {

rd_kafka_t* NewClient(rd_kafka_type_t type, const char* broker,
                      std::map<std::string, std::string> settings) {
  settings.insert({{"bootstrap.servers", broker},
                   {"socket.nagle.disable", "true"},
                   {"enable.metrics.push", "false"}});
  rd_kafka_conf_t* conf = rd_kafka_conf_new();
  for (const auto& [key, value] : settings)
    rd_kafka_conf_set(conf, key.c_str(), value.c_str(), nullptr, 0);
  // Without it, a flush sleeps and looks again.
  rd_kafka_conf_set_dr_msg_cb(conf, [](rd_kafka_t*, const rd_kafka_message_t*, void*) {});
  return rd_kafka_new(type, conf, nullptr, 0);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  rd_kafka_t* consumer = NewClient(RD_KAFKA_CONSUMER, arguments[1],
                                   {{"auto.commit.enable", "false"}, {"log_level", "3"}});
  rd_kafka_t* producer = NewClient(RD_KAFKA_PRODUCER, arguments[1],
                                   {{"enable.idempotence", "true"}, {"log_level", "3"}});
  rd_kafka_topic_t* source = rd_kafka_topic_new(consumer, arguments[2], nullptr);
  rd_kafka_topic_t* sink = rd_kafka_topic_new(producer, arguments[3], nullptr);
  rd_kafka_queue_t* arrivals = rd_kafka_queue_new(consumer);
  for (int partition = 0; partition < std::stoi(arguments[4]); ++partition)
    rd_kafka_consume_start_queue(source, partition, 0, arrivals);
  for (int wait = -1;;) {
    rd_kafka_message_t* record = rd_kafka_consume_queue(arrivals, wait);
    wait = record == nullptr ? -1 : 0;
    // Sending all that has come at once is quicker than any linger.ms.
    if (record == nullptr) {
      rd_kafka_flush(producer, -1);
      continue;
    }
    if (record->err == RD_KAFKA_RESP_ERR_NO_ERROR) {
      rd_kafka_produce(sink, RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_COPY, record->payload,
                       record->len, nullptr, 0, nullptr);
    }
    rd_kafka_message_destroy(record);
  }
}
