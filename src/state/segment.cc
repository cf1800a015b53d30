#include "state/segment.h"

#include <algorithm>
#include <array>

#include <absl/container/flat_hash_set.h>
#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/io/memory.h>
#include <crc32c/crc32c.h>

#include "base/short_bytes.h"
#include "base/uuid.h"
#include "state/key_groups.h"

namespace tailrace {
namespace {

// Writing a file costs two syncs, which the journal's record has already paid for.
constexpr size_t kLargestInline = 64 << 10;
constexpr size_t kBufferBytes = 1 << 20;

struct __attribute__((packed)) IndexEntry {
  uint8_t group;
  uint64_t size;
  uint32_t checksum;
};

struct Footer {
  uint32_t sections;
  uint32_t index_checksum;
  std::array<char, 8> magic;
};
constexpr std::array<char, 8> kMagic = {'T', 'R', 'S', 'T', 'A', 'T', 'E', '1'};

[[gnu::always_inline]] inline char* WriteSized(std::string_view bytes, char* out) {
  return CopyBytes(bytes, WriteVarint(bytes.size(), out));
}

}  // namespace

uint32_t Checksum(std::string_view bytes) { return crc32c::Crc32c(bytes.data(), bytes.size()); }

void FailDamagedCheckpoint(std::string_view path, std::string_view cause) {
  Fail(ErrorKind::kExecution, "CHECKPOINT_DAMAGED",
       "The checkpoint is damaged. Restore it from a copy, or start again with a new one. {}: {}.",
       path, cause);
}

SegmentWriter::SegmentWriter(Location folder, bool always_file)
    : folder_(std::move(folder)), always_file_(always_file) {}

void SegmentWriter::Add(uint8_t group, const StateEntry& entry) {
  if (group != group_) EndSection();
  group_ = group;
  // One resize instead of five appends, as this runs for every changed key.
  const size_t start = buffer_.size();
  constexpr size_t kLongestNumbers = 2 * kLongestVarint + sizeof(entry.expiry);
  buffer_.resize_and_overwrite(start + entry.key.size() + entry.value.size() + kLongestNumbers,
                               [&](char* base, size_t) {
                                 char* out = WriteSized(entry.key, base + start);
                                 std::memcpy(out, &entry.expiry, sizeof(entry.expiry));
                                 return WriteSized(entry.value, out + sizeof(entry.expiry)) - base;
                               });
  ++segment_.entries;
  segment_.latest_expiry = std::max(segment_.latest_expiry, entry.expiry);
}

void SegmentWriter::EndSection() {
  const std::string_view section = std::string_view(buffer_).substr(section_start_);
  if (section.empty()) return;
  index_.append(BytesOf(IndexEntry{group_, section.size(), Checksum(section)}));
  if (buffer_.size() >= kBufferBytes) Drain();
  section_start_ = buffer_.size();
}

void SegmentWriter::Drain() {
  if (!file_) {
    segment_.file = NewUuid();
    file_ = folder_->Create((folder_ / segment_.file).path);
  }
  Check(file_->Write(buffer_));
  buffer_.clear();
}

std::optional<Segment> SegmentWriter::Finish() {
  if (segment_.entries == 0) return std::nullopt;
  EndSection();
  buffer_.append(index_);
  const auto sections = static_cast<uint32_t>(index_.size() / sizeof(IndexEntry));
  buffer_.append(BytesOf(Footer{sections, Checksum(index_), kMagic}));
  if (file_ || always_file_ || buffer_.size() > kLargestInline) {
    Drain();
    Check(file_->Close());
  } else {
    segment_.bytes = std::make_shared<const std::string>(std::move(buffer_));
  }
  return segment_;
}

struct SegmentsReader::Opened {
  struct Section {
    int64_t offset = 0;
    int64_t size = 0;
    uint32_t checksum = 0;
  };

  Opened(const Location& folder, const Segment& segment) : path((folder / segment.file).path) {
    if (segment.bytes) {
      file = arrow::io::BufferReader::FromString(*segment.bytes);
    } else if (folder->Stat(path)) {
      file = folder->Open(path);
    } else {
      FailDamagedCheckpoint(path, "this state file is missing");
    }
    const int64_t footer_at = Unwrap(file->GetSize()) - static_cast<int64_t>(sizeof(Footer));
    const auto footer = LoadUnaligned<Footer>(ReadAt(footer_at, sizeof(Footer))->data_as<char>());
    if (footer.magic != kMagic) FailDamagedCheckpoint(path, "it does not end as a state file does");
    const auto index_size = static_cast<int64_t>(footer.sections * sizeof(IndexEntry));
    const auto index = ReadChecked({footer_at - index_size, index_size, footer.index_checksum});
    int64_t offset = 0;
    for (ByteReader reader{std::string_view(*index)}; !reader.done();) {
      const auto entry = reader.Fixed<IndexEntry>();
      sections[entry.group] = {offset, static_cast<int64_t>(entry.size), entry.checksum};
      offset += sections[entry.group].size;
    }
  }

  std::shared_ptr<arrow::Buffer> ReadAt(int64_t offset, int64_t size) const {
    auto bytes = offset < 0 ? nullptr : Unwrap(file->ReadAt(offset, size));
    if (!bytes || bytes->size() != size) FailDamagedCheckpoint(path, "it is cut short");
    return bytes;
  }

  std::shared_ptr<arrow::Buffer> ReadChecked(const Section& section) const {
    auto bytes = ReadAt(section.offset, section.size);
    if (Checksum(std::string_view(*bytes)) != section.checksum) {
      FailDamagedCheckpoint(path, "its checksum does not match");
    }
    return bytes;
  }

  std::string path;
  std::shared_ptr<arrow::io::RandomAccessFile> file;
  std::array<Section, kKeyGroups> sections;
};

SegmentsReader::SegmentsReader(const Location& folder, std::span<const Segment> segments) {
  for (const Segment& segment : segments) segments_.emplace_back(folder, segment);
}

SegmentsReader::~SegmentsReader() = default;

void SegmentsReader::Read(uint8_t group,
                          const std::function<void(const StateEntry&)>& visit) const {
  std::vector<std::shared_ptr<arrow::Buffer>> sections;
  for (const Opened& segment : segments_) {
    const Opened::Section& section = segment.sections[group];
    if (section.size > 0) sections.push_back(segment.ReadChecked(section));
  }
  absl::flat_hash_set<std::string_view> seen;
  for (auto section = sections.rbegin(); section != sections.rend(); ++section) {
    const bool oldest = section + 1 == sections.rend();
    for (ByteReader reader{std::string_view(**section)}; !reader.done();) {
      const StateEntry entry{reader.Sized(), reader.Fixed<int64_t>(), reader.Sized()};
      if (oldest ? !seen.contains(entry.key) : seen.insert(entry.key).second) visit(entry);
    }
  }
}

bool IsMostlyDead(std::span<const Segment> segments, int64_t live_records) {
  constexpr int64_t kTooFewToMatter = 1'000'000;
  int64_t entries = 0;
  for (const Segment& segment : segments) entries += segment.entries;
  return entries > 3 * live_records + kTooFewToMatter;
}

std::vector<Segment> CompactSegments(const Location& folder, std::vector<Segment> segments,
                                     int64_t evicted_through, int64_t live_records) {
  // A dead segment deletes only from older ones, so it can go once they have.
  segments.erase(segments.begin(), std::ranges::find_if(segments, [&](const Segment& segment) {
                   return segment.latest_expiry > evicted_through;
                 }));

  // Merge from the first segment that is not a file, or that the newer ones together outweigh.
  size_t first = segments.size();
  int64_t newer_entries = 0;
  for (size_t i = segments.size(); i-- > 0;) {
    if (segments[i].bytes || segments[i].entries * 2 <= newer_entries) first = i;
    newer_entries += segments[i].entries;
  }
  if (IsMostlyDead(segments, live_records)) first = 0;
  if (first == segments.size()) return segments;

  SegmentWriter writer(folder, true);
  const SegmentsReader reader(folder, std::span(segments).subspan(first));
  for (int group = 0; group < kKeyGroups; ++group) {
    reader.Read(group, [&](const StateEntry& entry) {
      if (entry.expiry > evicted_through) {
        writer.Add(group, entry);
      } else if (first > 0) {
        writer.Add(group, {entry.key, entry.expiry, ""});
      }
    });
  }
  segments.resize(first);
  if (auto merged = writer.Finish()) segments.push_back(std::move(*merged));
  return segments;
}

}  // namespace tailrace
