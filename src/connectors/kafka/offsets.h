#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tailrace::kafka {

struct Partition {
  std::string topic;
  int32_t number = 0;

  std::string Name() const { return topic + "-" + std::to_string(number); }
  auto operator<=>(const Partition&) const = default;
};

using Offsets = std::map<Partition, int64_t>;
using TopicIds = std::map<std::string, std::string>;

// Spark's form: {"topic":{"0":23,"1":7}}
std::string OffsetsJson(const Offsets& offsets);
// Nullopt if the text is not of that form.
std::optional<Offsets> ParseOffsetsJson(std::string_view text);

// Where a stream is. This form is stored in the journal, as is that of spans.
struct Progress {
  Offsets next;
  // Tells a topic from an earlier one of the same name. Absent where the broker gives no id.
  TopicIds topic_ids;

  std::string Encode() const;
  static Progress Decode(std::string_view bytes);
};

// The records of a partition from one offset up to another.
struct Span {
  Partition partition;
  int64_t from;
  int64_t to;

  int64_t size() const { return to - from; }
  void Encode(std::string& out) const;
  static std::vector<Span> DecodeAll(std::string_view bytes);
};

// Shares out whole spans, so that each partition keeps its order.
std::vector<std::string> ShareSpans(std::vector<Span> spans, int workers);

}  // namespace tailrace::kafka
