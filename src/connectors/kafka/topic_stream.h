#pragma once

#include <memory>

#include "connectors/kafka/topic_spec.h"

namespace tailrace::kafka {

// `spec` must outlive the stream.
std::unique_ptr<Stream> OpenTopicStream(const TopicSpec& spec, const StreamContext& context);

}  // namespace tailrace::kafka
