// format("kafka")
#pragma once

#include <memory>

#include "base/settings.h"
#include "plan/sink.h"
#include "plan/source.h"

namespace tailrace {

SourcePtr OpenKafkaSource(const ReadSpec& spec, const Settings& settings);
std::unique_ptr<Sink> OpenKafkaSink(const WriteSpec& spec, const Settings& settings);

}  // namespace tailrace
