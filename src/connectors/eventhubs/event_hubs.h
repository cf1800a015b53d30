// format("eventhubs"): the Azure connector's options and columns, over the hub's Kafka endpoint.
#pragma once

#include <memory>

#include "base/settings.h"
#include "plan/sink.h"
#include "plan/source.h"

namespace tailrace {

SourcePtr OpenEventHubsSource(const ReadSpec& spec, const Settings& settings);
std::unique_ptr<Sink> OpenEventHubsSink(const WriteSpec& spec, const Settings& settings);

}  // namespace tailrace
