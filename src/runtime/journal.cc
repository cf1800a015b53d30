#include "runtime/journal.h"

#include <algorithm>
#include <array>

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include "base/bytes.h"
#include "state/segment.h"

namespace tailrace {
namespace {

constexpr uint32_t kFormatVersion = 1;
constexpr std::array<char, 8> kMagic = {'T', 'R', 'J', 'O', 'U', 'R', 'N', 'L'};
// Spark keeps its query id in this file. It cannot parse ours, so it will not start afresh here.
constexpr std::string_view kMarkerName = "metadata";
constexpr std::string_view kMarker =
    "This is a Tailrace checkpoint. Spark cannot resume from it.\n";

struct Header {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t checksum;  // Of all that follows it.
  int64_t number;
};
constexpr size_t kChecksummedFrom = offsetof(Header, number);

std::vector<int64_t> NumbersIn(const Location& folder) {
  std::vector<int64_t> numbers;
  for (const std::string& name : folder->List(folder.path)) {
    if (int64_t number = 0; absl::SimpleAtoi(name, &number)) numbers.push_back(number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

}  // namespace

Journal::Journal(Location checkpoint) : checkpoint_(std::move(checkpoint)) {
  const auto marker = checkpoint_->ReadIfExists((checkpoint_ / kMarkerName).path);
  if ((marker && marker->starts_with('{')) || checkpoint_->Stat((checkpoint_ / "offsets").path)) {
    Refuse(
        fmt::format("resuming from Spark's own checkpoint, which {} is. Give the query a new "
                    "checkpointLocation",
                    checkpoint_.path));
  }
  marked_ = marker.has_value();
  lock_ = checkpoint_->TryLock((checkpoint_ / "lock").path);
  if (!lock_) FailConcurrentWriter();

  const Location epochs = checkpoint_ / "epochs";
  const std::vector<int64_t> claimed = NumbersIn(epochs);
  epoch_ = claimed.empty() ? 0 : claimed.back() + 1;
  if (!epochs->PutIfAbsent((epochs / std::to_string(epoch_)).path, "")) FailConcurrentWriter();
}

Location Journal::RecordAt(int64_t number) const {
  return checkpoint_ / "journal" / fmt::format("{:020}", number);
}

std::vector<int64_t> Journal::Numbers() const {
  std::vector<int64_t> numbers = NumbersIn(checkpoint_ / "journal");
  if (numbers.empty() && marked_) FailDamagedCheckpoint(checkpoint_.path, "its journal is missing");
  return numbers;
}

std::string Journal::Read(int64_t number) const {
  const std::string path = RecordAt(number).path;
  const auto bytes = checkpoint_->ReadIfExists(path);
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
  return bytes->substr(sizeof(Header));
}

bool Journal::TryAppend(int64_t number, std::string_view payload) {
  std::string bytes(BytesOf(Header{kMagic, kFormatVersion, 0, number}));
  bytes.append(payload);
  bytes.replace(offsetof(Header, checksum), sizeof(uint32_t),
                BytesOf(Checksum(std::string_view(bytes).substr(kChecksummedFrom))));
  if (!checkpoint_->PutIfAbsent(RecordAt(number).path, bytes)) return false;
  if (!std::exchange(marked_, true)) {
    checkpoint_->PutIfAbsent((checkpoint_ / kMarkerName).path, kMarker);
  }
  return true;
}

void Journal::Confirm() const {
  if (checkpoint_->Stat((checkpoint_ / "epochs" / std::to_string(epoch_ + 1)).path)) {
    FailConcurrentWriter();
  }
}

void Journal::Delete(int64_t number) const { checkpoint_->Delete(RecordAt(number).path); }

void Journal::FailConcurrentWriter() const {
  Fail(ErrorKind::kExecution, "CONCURRENT_STREAM_LOG_UPDATE",
       "Another query is using the checkpoint {}. Only one may at a time.", checkpoint_.path);
}

}  // namespace tailrace
