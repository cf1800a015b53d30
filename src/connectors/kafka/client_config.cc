#include "connectors/kafka/client_config.h"

#include <algorithm>

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "connectors/kafka/security.h"

namespace tailrace::kafka {
namespace {

constexpr std::string_view kSameName =
    "acks allow.auto.create.topics batch.size bootstrap.servers check.crcs client.dns.lookup "
    "client.id client.rack compression.type connections.max.idle.ms delivery.timeout.ms "
    "enable.idempotence fetch.max.bytes fetch.min.bytes isolation.level linger.ms "
    "max.in.flight.requests.per.connection max.partition.fetch.bytes metadata.max.age.ms "
    "reconnect.backoff.max.ms reconnect.backoff.ms request.timeout.ms retries retry.backoff.max.ms "
    "retry.backoff.ms sasl.mechanism sasl.password sasl.username security.protocol "
    "socket.connection.setup.timeout.ms socket.keepalive.enable ssl.ca.location "
    "ssl.certificate.location ssl.key.location ssl.key.password transaction.timeout.ms";

// Read elsewhere, or of no consequence here.
constexpr std::string_view kPassedOver =
    "default.api.timeout.ms group.id heartbeat.interval.ms max.block.ms max.poll.interval.ms "
    "max.poll.records sasl.jaas.config session.timeout.ms ssl.enabled.protocols "
    "ssl.endpoint.identification.algorithm ssl.keystore.certificate.chain ssl.keystore.key "
    "ssl.keystore.location ssl.keystore.password ssl.keystore.type ssl.protocol "
    "ssl.truststore.certificates ssl.truststore.location ssl.truststore.password "
    "ssl.truststore.type transactional.id buffer.memory";

bool IsAmong(std::string_view words, std::string_view word) {
  return std::ranges::contains(std::vector<std::string_view>(absl::StrSplit(words, ' ')), word);
}

bool ChangesBehaviour(std::string_view key) {
  return key.starts_with("sasl.") || key.starts_with("ssl.") || key.starts_with("plugin.") ||
         key.starts_with("partitioner") || key.ends_with("serializer") || key.contains(".class") ||
         key == "auto.offset.reset" || key == "enable.auto.commit";
}

}  // namespace

ClientConfig::ClientConfig(const Options& options, const Options& conf)
    : values{{"client.id", "tailrace"},
             {"socket.nagle.disable", "true"},
             {"reconnect.backoff.max.ms", "1000"},
             {"enable.metrics.push", "false"}},
      group(options.Get("kafka.group.id", "")),
      transactional_id(options.Get("kafka.transactional.id", "")),
      contact_micros(
          options.GetDuration("kafka.default.api.timeout.ms").value_or(15 * kMicrosPerSecond)) {
  if (options.Get("kafka.bootstrap.servers", "").empty()) {
    options.FailValue("kafka.bootstrap.servers", "a list of host:port");
  }
  const std::map<std::string_view, const char*> renamed = {
      {"fetch.max.wait.ms", "fetch.wait.max.ms"},
      {"max.request.size", "message.max.bytes"},
      {"receive.buffer.bytes", "socket.receive.buffer.bytes"},
      {"send.buffer.bytes", "socket.send.buffer.bytes"}};
  for (const auto& [option, value] : options.entries()) {
    if (!absl::StartsWithIgnoreCase(option, "kafka.")) continue;
    const std::string key = absl::AsciiStrToLower(option.substr(option.find('.') + 1));
    if (IsAmong(kSameName, key)) {
      values[key] = value;
    } else if (renamed.contains(key)) {
      values[renamed.at(key)] = value == "-1" ? "0" : value;
    } else if (!IsAmong(kPassedOver, key)) {
      if (ChangesBehaviour(key)) options.RefuseAny("Kafka clients", {option});
      Log(LogLevel::kWarning, "The option {} has no effect", option);
    }
  }
  if (const auto bytes = options.GetInt("kafka.buffer.memory", 1024)) {
    values["queue.buffering.max.kbytes"] = std::to_string(*bytes / 1024);
  }
  if (const auto timeout = options.GetInt("kafka.request.timeout.ms", 1)) {
    values["socket.timeout.ms"] = std::to_string(std::clamp<int64_t>(*timeout, 5000, 300'000));
  }
  AddSecurity(options, conf, values);
}

}  // namespace tailrace::kafka
