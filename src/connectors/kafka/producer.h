#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "connectors/kafka/client.h"
#include "connectors/kafka/record_fields.h"

namespace tailrace::kafka {

// A record to be sent. It owns none of its bytes.
struct Outgoing {
  std::string_view topic;
  int32_t partition = RD_KAFKA_PARTITION_UA;
  MaybeBytes key;
  MaybeBytes value;
  Headers headers;

  // This form is stored with a checkpoint.
  void Encode(std::string& out) const;
  void Decode(ByteReader& in);
};

// Sends records in order, with Java's choice of partition for a key. Thread-safe.
class Producer {
 public:
  Producer(const ClientConfig& config, std::map<std::string, std::string> defaults);

  Client& client() { return client_; }
  // Fails unless the cluster answers and, if `topic` is not empty, can take records for it.
  void Contact(const std::string& topic);

  // Remembers the last topic's handle for one thread.
  struct Route {
    std::string topic;
    rd_kafka_topic_t* handle = nullptr;
  };
  // Both wait out an outage, and return the first error that a record has met, if any.
  std::optional<Client::Undelivered> Send(const Outgoing& record, Route& route);
  std::optional<Client::Undelivered> Flush();
  [[noreturn]] void Fail(const Client::Undelivered& undelivered) const;

 private:
  Client client_;
};

}  // namespace tailrace::kafka
