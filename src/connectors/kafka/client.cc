#include "connectors/kafka/client.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/secrets.h"

namespace tailrace::kafka {

bool IsRefusal(Code code) {
  constexpr Code kRefusals[] = {RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED,
                                RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED,
                                RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED,
                                RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
                                RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT,
                                RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION,
                                RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE,
                                RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE,
                                RD_KAFKA_RESP_ERR_INVALID_RECORD,
                                RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP,
                                RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT,
                                RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE,
                                RD_KAFKA_RESP_ERR__INVALID_ARG};
  return std::ranges::contains(kRefusals, code);
}

bool IsUnknown(Code code) {
  return code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
         code == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION || code == RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC;
}

std::string PlaceOf(size_t bytes, std::string_view topic, int32_t partition) {
  return fmt::format("write a record of {} bytes to the topic {}{}", bytes, topic,
                     partition < 0 ? "" : fmt::format(", partition {}", partition));
}

Client::Client(rd_kafka_type_t type, const ClientConfig& config,
               std::map<std::string, std::string> defaults)
    : address_(config.address()), contact_micros_(config.contact_micros) {
  for (const auto& [key, value] : config.values) defaults[key] = value;
  std::unique_ptr<rd_kafka_conf_t, Destroyer<rd_kafka_conf_destroy>> conf(rd_kafka_conf_new());
  char cause[512];
  for (const auto& [key, value] : defaults) {
    if (rd_kafka_conf_set(conf.get(), key.c_str(), value.c_str(), cause, sizeof(cause)) !=
        RD_KAFKA_CONF_OK) {
      Fail("set up a client", MentionsSecret(key) ? key + " is not valid" : cause);
    }
  }
  rd_kafka_conf_set_events(conf.get(), RD_KAFKA_EVENT_ERROR | RD_KAFKA_EVENT_DR);
  rd_kafka_conf_set_log_cb(conf.get(), [](const rd_kafka_t*, int, const char*, const char* line) {
    Log(LogLevel::kDebug, "Kafka: {}", line);
  });
  handle_.reset(rd_kafka_new(type, conf.get(), cause, sizeof(cause)));
  if (!handle_) Fail("set up a client", cause);
  std::ignore = conf.release();  // The handle owns it now.
  events_.reset(rd_kafka_queue_get_main(get()));
}

Client::~Client() {
  if (rd_kafka_type(get()) != RD_KAFKA_PRODUCER) return;
  rd_kafka_purge(get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
  Poll();
}

rd_kafka_topic_t* Client::Topic(std::string_view name) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = topics_.find(name); found != topics_.end()) return found->second.get();
  constexpr size_t kLongestName = 249;
  const auto allowed = [](char letter) {
    return absl::ascii_isalnum(letter) || std::string_view("._-").contains(letter);
  };
  if (name.empty() || name.size() > kLongestName || !std::ranges::all_of(name, allowed)) {
    Fail("use a topic", fmt::format("'{}' is not a valid name", name.substr(0, kLongestName)));
  }
  auto& topic = topics_[std::string(name)];
  topic.reset(rd_kafka_topic_new(get(), std::string(name).c_str(), nullptr));
  TAILRACE_CHECK(topic != nullptr);
  return topic.get();
}

void Client::Persist(std::string_view doing, const std::function<Code(int)>& request) {
  const int64_t since = SystemClock().Now();
  // Short tries notice a stop or a refused password soon; longer ones suit a slow cluster.
  for (int timeout = 500;; timeout = std::min(2 * timeout, 4000)) {
    const Code code = request(timeout);
    if (code == kOk) return;
    if (IsRefusal(code)) Fail(doing, rd_kafka_err2str(code));
    if (const std::scoped_lock lock(mutex_);
        last_error_time_ < since && code != RD_KAFKA_RESP_ERR__TRANSPORT) {
      last_error_ = rd_kafka_err2str(code);
    }
    KeepWaiting(doing, since);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

void Client::KeepWaiting(std::string_view doing, int64_t since) {
  Poll();
  if (cancelled_ != nullptr && *cancelled_) FailCancelled();
  const int64_t now = SystemClock().Now();
  const std::scoped_lock lock(mutex_);
  const std::string cause = last_error_.empty() ? "no answer" : last_error_;
  // A broker that is going down can look like one that refuses the login, but not for long.
  const bool refused = last_error_time_ >= since && refusals_ >= (patient_ ? 10 : 1);
  if (refused || (!patient_ && now - since > contact_micros_)) Fail(doing, cause);
  if (now - since < 2 * kMicrosPerSecond || now - last_warning_ < 30 * kMicrosPerSecond) return;
  last_warning_ = now;
  Log(LogLevel::kWarning, "Waiting for Kafka at {} to {}: {}", address_, doing, cause);
}

Event Client::Ask(int timeout_millis,
                  const std::function<void(rd_kafka_AdminOptions_t*, rd_kafka_queue_t*)>& send) {
  const std::unique_ptr<rd_kafka_AdminOptions_t, Destroyer<rd_kafka_AdminOptions_destroy>> options(
      rd_kafka_AdminOptions_new(get(), RD_KAFKA_ADMIN_OP_ANY));
  rd_kafka_AdminOptions_set_request_timeout(options.get(), timeout_millis, nullptr, 0);
  const Queue answers(rd_kafka_queue_new(get()));
  send(options.get(), answers.get());
  return Event(rd_kafka_queue_poll(answers.get(), timeout_millis + 1000));
}

bool Client::Poll() {
  bool failed = false;
  while (const Event event{rd_kafka_queue_poll(events_.get(), 0)}) {
    const std::scoped_lock lock(mutex_);
    if (rd_kafka_event_type(event.get()) == RD_KAFKA_EVENT_DR) {
      const rd_kafka_message_t* record = rd_kafka_event_message_next(event.get());
      if (undelivered_ || record == nullptr || record->err == kOk) continue;
      undelivered_ = {record->err, PlaceOf(record->len + record->key_len,
                                           rd_kafka_topic_name(record->rkt), record->partition)};
      continue;
    }
    const Code code = rd_kafka_event_error(event.get());
    failed = true;
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) continue;
    last_error_ = rd_kafka_event_error_string(event.get());
    last_error_time_ = SystemClock().Now();
    refusals_ = code == RD_KAFKA_RESP_ERR__AUTHENTICATION || code == RD_KAFKA_RESP_ERR__SSL
                    ? refusals_ + 1
                    : 0;
  }
  return failed;
}

std::optional<Client::Undelivered> Client::undelivered() const {
  const std::scoped_lock lock(mutex_);
  return undelivered_;
}

void Client::Fail(std::string_view doing, std::string_view cause) const {
  tailrace::Fail(ErrorKind::kExecution, "KAFKA_ERROR", "Cannot {} (Kafka at {}): {}", doing,
                 address_, cause);
}

}  // namespace tailrace::kafka
