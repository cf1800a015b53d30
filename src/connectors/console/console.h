// The sinks that keep nothing.
#pragma once

#include <memory>

#include "base/settings.h"
#include "plan/sink.h"

namespace tailrace {

std::unique_ptr<Sink> OpenConsoleSink(const WriteSpec& spec, const Settings& settings);
std::unique_ptr<Sink> OpenNoopSink();

}  // namespace tailrace
