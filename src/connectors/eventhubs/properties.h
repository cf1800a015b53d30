#pragma once

#include <map>
#include <optional>
#include <string>

#include "connectors/kafka/record_fields.h"

namespace tailrace {

// An event's headers as the connector's text. Those of AMQP and HTTPS senders arrive in AMQP's type
// encoding, those of Kafka senders as they were sent, and nothing says which.
std::map<std::string, std::optional<std::string>> PropertiesOf(const kafka::Headers& headers);

bool IsSystemProperty(std::string_view name);

}  // namespace tailrace
