#include "connectors/kafka/offsets.h"

#include <algorithm>

#include <absl/strings/numbers.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/bytes.h"
#include "base/json.h"
#include "types/chunk.h"
#include "types/size_limits.h"

namespace tailrace::kafka {
namespace {

void Put(const Partition& partition, std::string& out) {
  PutSized(out, partition.topic);
  PutVarint(out, partition.number);
}

Partition TakePartition(ByteReader& in) {
  return {std::string(in.Sized()), static_cast<int32_t>(in.Varint())};
}

}  // namespace

// A topic's name has nothing that JSON escapes.
std::string OffsetsJson(const Offsets& offsets) {
  std::string text = "{";
  const std::string* topic = nullptr;
  for (const auto& [partition, offset] : offsets) {
    text += topic != nullptr && *topic == partition.topic
                ? ","
                : fmt::format(R"({}"{}":{{)", topic != nullptr ? "}," : "", partition.topic);
    fmt::format_to(std::back_inserter(text), R"("{}":{})", partition.number, offset);
    topic = &partition.topic;
  }
  return text + (topic != nullptr ? "}}" : "}");
}

std::optional<Offsets> ParseOffsetsJson(std::string_view text) {
  const Json topics = Json::parse(WithinJsonLimits(text), nullptr, false);
  if (!topics.is_object()) return std::nullopt;
  Offsets offsets;
  for (const auto& [topic, values] : topics.items()) {
    if (!values.is_object()) return std::nullopt;
    for (const auto& [name, value] : values.items()) {
      int32_t number = 0;
      if (!absl::SimpleAtoi(name, &number) || !value.is_number_integer()) return std::nullopt;
      offsets[{topic, number}] = value;
    }
  }
  return offsets;
}

std::string Progress::Encode() const {
  std::string out;
  PutVarint(out, next.size());
  for (const auto& [partition, offset] : next) {
    Put(partition, out);
    PutVarint(out, offset);
  }
  for (const auto& [topic, id] : topic_ids) {
    PutSized(out, topic);
    PutSized(out, id);
  }
  return out;
}

Progress Progress::Decode(std::string_view bytes) {
  Progress progress;
  ByteReader in(bytes);
  for (uint64_t count = in.Varint(); count > 0; --count) {
    Partition partition = TakePartition(in);
    progress.next.emplace_hint(progress.next.end(), std::move(partition), in.Varint());
  }
  while (!in.done()) {
    const std::string topic(in.Sized());
    progress.topic_ids[topic] = in.Sized();
  }
  return progress;
}

void Span::Encode(std::string& out) const {
  Put(partition, out);
  PutVarint(out, from);
  PutVarint(out, to);
}

std::vector<Span> Span::DecodeAll(std::string_view bytes) {
  std::vector<Span> spans;
  for (ByteReader in(bytes); !in.done();) {
    spans.push_back(
        {TakePartition(in), static_cast<int64_t>(in.Varint()), static_cast<int64_t>(in.Varint())});
  }
  return spans;
}

std::vector<std::string> ShareSpans(std::vector<Span> spans, int workers) {
  int64_t total = 0;
  for (const Span& span : spans) total += span.size();
  const int64_t count = std::min<int64_t>({workers, std::ssize(spans), 1 + total / kChunkRows});
  if (count > 1) std::ranges::stable_sort(spans, std::greater(), &Span::size);
  std::vector<std::string> splits(count);
  std::vector<int64_t> loads(count);
  for (const Span& span : spans) {
    const auto lightest = std::ranges::min_element(loads);
    *lightest += span.size();
    span.Encode(splits[lightest - loads.begin()]);
  }
  return splits;
}

}  // namespace tailrace::kafka
