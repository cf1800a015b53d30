#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include <librdkafka/rdkafka.h>

#include "connectors/kafka/client_config.h"

namespace tailrace::kafka {

template <auto kDestroy>
struct Destroyer {
  void operator()(auto* object) const { kDestroy(object); }
};
using Event = std::unique_ptr<rd_kafka_event_t, Destroyer<rd_kafka_event_destroy>>;
using Queue = std::unique_ptr<rd_kafka_queue_t, Destroyer<rd_kafka_queue_destroy>>;
using Metadata = std::unique_ptr<const rd_kafka_metadata_t, Destroyer<rd_kafka_metadata_destroy>>;
using PartitionList = std::unique_ptr<rd_kafka_topic_partition_list_t,
                                      Destroyer<rd_kafka_topic_partition_list_destroy>>;
using Code = rd_kafka_resp_err_t;
inline constexpr Code kOk = RD_KAFKA_RESP_ERR_NO_ERROR;

// Whether the cluster has answered no, so that trying again cannot help.
bool IsRefusal(Code code);

bool IsUnknown(Code code);  // Of a topic or partition.
// "write a record of 5 bytes to the topic t, partition 0"
std::string PlaceOf(size_t bytes, std::string_view topic, int32_t partition);

// One librdkafka handle. Thread-safe.
class Client {
 public:
  // The user's settings override `defaults`.
  Client(rd_kafka_type_t type, const ClientConfig& config,
         std::map<std::string, std::string> defaults);
  ~Client();

  rd_kafka_t* get() const { return handle_.get(); }
  const std::string& address() const { return address_; }
  // It lives as long as the client.
  rd_kafka_topic_t* Topic(std::string_view name);

  // Waiting ends, with OPERATION_CANCELED, when this turns true.
  void Watch(const std::atomic<bool>& cancelled) { cancelled_ = &cancelled; }
  // The settings are known to work, so from now on silence is an outage, and is waited out.
  void BePatient() { patient_ = true; }

  // Repeats a request, which is given a timeout in milliseconds, until it succeeds.
  void Persist(std::string_view doing, const std::function<Code(int)>& request);
  // To be called while something has been making no progress since `since`. Fails if waiting longer
  // is of no use, and otherwise warns now and then.
  void KeepWaiting(std::string_view doing, int64_t since);
  // Sends an admin request, and waits for its answer. Returns null if there is none in time.
  Event Ask(int timeout_millis,
            const std::function<void(rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)>& send);

  // Serves the handle's events. Returns whether a connection has failed since the last call.
  bool Poll();
  struct Undelivered {
    Code code;
    std::string place;
  };
  // The first record that could not be produced, of those that Poll has heard of.
  std::optional<Undelivered> undelivered() const;

  [[noreturn]] void Fail(std::string_view doing, std::string_view cause) const;

 private:
  const std::string address_;
  const int64_t contact_micros_;
  std::unique_ptr<rd_kafka_t, Destroyer<rd_kafka_destroy>> handle_;
  Queue events_;
  const std::atomic<bool>* cancelled_ = nullptr;
  std::atomic<bool> patient_ = false;

  mutable std::mutex mutex_;
  std::map<std::string, std::unique_ptr<rd_kafka_topic_t, Destroyer<rd_kafka_topic_destroy>>,
           std::less<>>
      topics_;
  std::string last_error_;
  int64_t last_error_time_ = 0;
  int refusals_ = 0;  // In a row, of the password or the certificate.
  int64_t last_warning_ = 0;
  std::optional<Undelivered> undelivered_;
};

}  // namespace tailrace::kafka
