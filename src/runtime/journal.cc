#include "runtime/journal.h"

#include <utility>

#include "base/error.h"
#include "runtime/journal_files.h"

namespace tailrace {

Journal::Journal(Location checkpoint)
    : checkpoint_(std::move(checkpoint)), marked_(IsMarked(checkpoint_)) {
  lock_ = checkpoint_->TryLock((checkpoint_ / "lock").path);
  if (!lock_) FailConcurrentWriter();

  const Location epochs = checkpoint_ / "epochs";
  const std::vector<int64_t> claimed = NumbersIn(epochs);
  epoch_ = claimed.empty() ? 0 : claimed.back() + 1;
  if (!epochs->PutIfAbsent((epochs / std::to_string(epoch_)).path, "")) FailConcurrentWriter();
}

std::vector<int64_t> Journal::Numbers() const {
  std::vector<int64_t> numbers = NumbersIn(checkpoint_ / "journal");
  if (numbers.empty() && marked_) FailDamagedCheckpoint(checkpoint_.path, "its journal is missing");
  return numbers;
}

JournalRecord Journal::Replay(int64_t newest) const { return ReplayJournal(checkpoint_, newest); }

bool Journal::TryAppend(int64_t number, std::string_view payload) {
  if (!checkpoint_->PutIfAbsent(RecordAt(checkpoint_, number).path, FrameRecord(number, payload)))
    return false;
  if (!std::exchange(marked_, true)) checkpoint_->Put((checkpoint_ / kMarkerName).path, kMarker);
  return true;
}

void Journal::Confirm() const {
  if (checkpoint_->Stat((checkpoint_ / "epochs" / std::to_string(epoch_ + 1)).path)) {
    FailConcurrentWriter();
  }
}

void Journal::Delete(int64_t number) const {
  checkpoint_->Delete(RecordAt(checkpoint_, number).path);
}

void Journal::FailConcurrentWriter() const {
  Fail(ErrorKind::kExecution, "CONCURRENT_STREAM_LOG_UPDATE",
       "Another query is using the checkpoint {}. Only one may at a time.", checkpoint_.path);
}

}  // namespace tailrace
