// Where and what to write to a cluster, whichever connector's options said so.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "connectors/kafka/producer.h"
#include "plan/sink.h"

namespace tailrace::kafka {

struct Destination {
  std::string description;
  ClientConfig config;
  std::string topic;  // Empty if each row names its own.
  // Positions in the rows, or -1. The headers are a list or map of names and values.
  int topic_column = -1;
  int partition_column = -1;
  int key_column = -1;
  int value_column = -1;
  int headers_column = -1;

  void ForEachRecord(const Chunk& chunk, const std::function<void(const Outgoing&)>& visit) const;
};

// The position of the column, or -1 if it is absent or void. Fails if its type, as SimpleName
// spells it, is not among `types`.
int FindColumn(const Fields& fields, std::string_view name,
               std::initializer_list<std::string_view> types);

// By the option deliveryGuarantee, one of the two below.
std::unique_ptr<Sink> OpenTopicSink(Destination destination, const WriteSpec& spec,
                                    const Options& conf);
std::unique_ptr<Sink> OpenTransactionalSink(Destination destination, const WriteSpec& spec,
                                            const Options& conf);

}  // namespace tailrace::kafka
