// The parts of a fetched record.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <librdkafka/rdkafka.h>

#include "base/clock.h"
#include "types/column_builder.h"

namespace tailrace::kafka {

using MaybeBytes = std::optional<std::string_view>;
using Headers = std::vector<std::pair<std::string_view, MaybeBytes>>;

inline MaybeBytes BytesAt(const void* data, size_t size) {
  return data == nullptr ? MaybeBytes() : std::string_view(static_cast<const char*>(data), size);
}

inline void AppendBytes(MaybeBytes bytes, ColumnBuilder& out) {
  bytes ? out.AppendString(*bytes) : out.AppendNull();
}

inline int64_t MicrosOf(const rd_kafka_message_t& record) {
  constexpr int64_t kLatest = INT64_MAX / kMicrosPerMilli;
  return std::clamp(rd_kafka_message_timestamp(&record, nullptr), -kLatest, kLatest) *
         kMicrosPerMilli;
}

inline Headers HeadersOf(const rd_kafka_message_t& record) {
  Headers all;
  rd_kafka_headers_t* headers = nullptr;
  if (rd_kafka_message_headers(&record, &headers) != RD_KAFKA_RESP_ERR_NO_ERROR) return all;
  const char* name = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  while (rd_kafka_header_get_all(headers, all.size(), &name, &value, &size) ==
         RD_KAFKA_RESP_ERR_NO_ERROR) {
    all.emplace_back(name, BytesAt(value, size));
  }
  return all;
}

}  // namespace tailrace::kafka
