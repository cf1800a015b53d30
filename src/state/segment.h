// Segments: immutable lists of state changes, indexed by key group. A state is its segments applied
// in order. An entry whose expiry the watermark has reached is also a deletion, so eviction writes
// nothing. The format is in docs/checkpoint-format.md.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "state/record_table.h"
#include "storage/storage.h"

namespace tailrace {

struct Segment {
  std::string file;                          // Its name in the state folder, or
  std::shared_ptr<const std::string> bytes;  // a small one's bytes, for the journal to hold.
  int64_t entries = 0;
  int64_t latest_expiry = kBeforeAll;
};

struct StateEntry {
  std::string_view key;
  int64_t expiry;
  std::string_view value;
};

uint32_t Checksum(std::string_view bytes);
[[noreturn]] void FailDamagedCheckpoint(std::string_view path, std::string_view cause);

class SegmentWriter {
 public:
  SegmentWriter(Location folder, bool always_file);

  // Groups must come in rising order.
  void Add(uint8_t group, const StateEntry& entry);
  // The segment is durable on return. Absent if it has no entry.
  std::optional<Segment> Finish();

 private:
  void EndSection();
  void Drain();

  Location folder_;
  bool always_file_;
  Segment segment_;
  std::shared_ptr<arrow::io::OutputStream> file_;
  std::string buffer_;
  std::string index_;
  size_t section_start_ = 0;
  uint8_t group_ = 0;
};

// Reads a list of segments as one. Thread-safe. It holds one key group in memory at a time.
class SegmentsReader {
 public:
  SegmentsReader(const Location& folder, std::span<const Segment> segments);
  ~SegmentsReader();

  // Visits the newest entry of each key in the group.
  void Read(uint8_t group, const std::function<void(const StateEntry&)>& visit) const;

 private:
  struct Opened;
  std::vector<Opened> segments_;
};

// Rewrites a state's segments, oldest first, into few that are all files. It drops what
// `evicted_through` has made dead, and over time rewrites each entry O(log n) times.
std::vector<Segment> CompactSegments(const Location& folder, std::vector<Segment> segments,
                                     int64_t evicted_through, int64_t live_records);
// Whether so much of the segments is dead that compaction should not wait.
bool IsMostlyDead(std::span<const Segment> segments, int64_t live_records);

}  // namespace tailrace
