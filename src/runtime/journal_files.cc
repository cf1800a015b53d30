#include "runtime/journal_files.h"

#include <algorithm>
#include <array>

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include "base/bytes.h"

namespace tailrace {
namespace {

constexpr uint32_t kFormatVersion = 1;
constexpr std::array<char, 8> kMagic = {'T', 'R', 'J', 'O', 'U', 'R', 'N', 'L'};

struct Header {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t checksum;  // Of all that follows it.
  int64_t number;
};
constexpr size_t kChecksummedFrom = offsetof(Header, number);

}  // namespace

std::vector<int64_t> NumbersIn(const Location& folder) {
  std::vector<int64_t> numbers;
  for (const std::string& name : folder->List(folder.path)) {
    // Room is left to count on from any of them.
    if (int64_t number = 0;
        absl::SimpleAtoi(name, &number) && number >= 0 && number < INT64_MAX / 2)
      numbers.push_back(number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

bool IsMarked(const Location& checkpoint) {
  const auto marker = checkpoint->ReadIfExists((checkpoint / kMarkerName).path);
  return marker && !marker->starts_with('{');
}

Location RecordAt(const Location& checkpoint, int64_t number) {
  return checkpoint / "journal" / fmt::format("{:020}", number);
}

std::string FrameRecord(int64_t number, std::string_view payload) {
  std::string bytes(BytesOf(Header{kMagic, kFormatVersion, 0, number}));
  bytes.append(payload);
  bytes.replace(offsetof(Header, checksum), sizeof(uint32_t),
                BytesOf(Checksum(std::string_view(bytes).substr(kChecksummedFrom))));
  return bytes;
}

JournalRecord ReadRecord(const Location& checkpoint, int64_t number) {
  const std::string path = RecordAt(checkpoint, number).path;
  const auto bytes = checkpoint->ReadIfExists(path);
  if (!bytes) FailDamagedCheckpoint(path, "this record is missing");
  if (bytes->size() < sizeof(Header)) FailDamagedCheckpoint(path, "it is cut short");
  const auto header = LoadUnaligned<Header>(bytes->data());
  if (header.magic != kMagic) FailDamagedCheckpoint(path, "it is not a journal record");
  if (header.version != kFormatVersion) {
    Fail(ErrorKind::kExecution, "CHECKPOINT_VERSION_UNKNOWN",
         "{} has format version {}, and this release reads version {}. Use a later release.", path,
         header.version, kFormatVersion);
  }
  if (header.checksum != Checksum(std::string_view(*bytes).substr(kChecksummedFrom))) {
    FailDamagedCheckpoint(path, "its checksum does not match");
  }
  if (header.number != number) FailDamagedCheckpoint(path, "it holds another record");
  try {
    return JournalRecord::Decode(std::string_view(*bytes).substr(sizeof(Header)));
  } catch (const std::exception& error) {
    FailDamagedCheckpoint(path, ValidText(error.what()));
  }
}

JournalRecord ReplayJournal(const Location& checkpoint, int64_t newest) {
  JournalRecord last = ReadRecord(checkpoint, newest);
  std::map<std::string, std::vector<Segment>> earlier;
  for (int64_t number = last.replay_from; number < newest; ++number) {
    for (const auto& [id, state] : ReadRecord(checkpoint, number).states) {
      if (!last.states.contains(id))
        FailDamagedCheckpoint(RecordAt(checkpoint, newest).path, "it has lost a state");
      earlier[id].append_range(state.changes);
    }
  }
  for (auto& [id, state] : last.states)
    state.changes.insert_range(state.changes.begin(), earlier[id]);
  return last;
}

}  // namespace tailrace
