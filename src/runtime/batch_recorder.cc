#include "runtime/batch_recorder.h"

#include <utility>

#include "operators/event_time.h"

namespace tailrace {

BatchRecorder::BatchRecorder(Checkpoint& checkpoint, std::optional<int64_t> interval_micros,
                             Hooks hooks)
    : checkpoint_(checkpoint),
      interval_(interval_micros),
      hooks_(std::move(hooks)),
      journal_has_staged_(!checkpoint.position.staged.empty()),
      tasks_(interval_ ? 2 : 0, hooks_.wake) {
  hooks_.publish(std::exchange(checkpoint.position.staged, {}), checkpoint.position.next_batch - 1);
}

void BatchRecorder::Add(BatchPlan batch, std::map<std::string, StagedOutput> outputs) {
  for (auto& [role, output] : outputs) {
    StagedOutput& staged = checkpoint_.position.staged[role];
    staged.sink = std::move(output.sink);
    staged.results.append_range(output.results);
  }
  unclosed_.emplace_back(tasks_.added() + 1, std::move(batch));
  unrecorded_ = true;
}

void BatchRecorder::Poll(int64_t now) {
  if (unrecorded_ && (interval_.value_or(0) == 0 || now >= next_due_)) {
    Record();
    next_due_ = AddSpan(now, interval_.value_or(0));
  }
  ReportClosed();
}

int64_t BatchRecorder::NextPollTime() const { return unrecorded_ ? next_due_ : kNever; }

void BatchRecorder::Flush() {
  if (unrecorded_) Record();
  tasks_.Wait();
  ReportClosed();
}

void BatchRecorder::Settle() {
  Flush();
  if (journal_has_staged_) Record();
  tasks_.Wait();
}

// The next record leaves out what this one stages: it is appended only if this task succeeds.
void BatchRecorder::Record() {
  Position& position = checkpoint_.position;
  std::function<void()> append = checkpoint_.NextRecord();
  unrecorded_ = false;
  journal_has_staged_ = !position.staged.empty();
  tasks_.Add([this, append = std::move(append), staged = std::exchange(position.staged, {}),
              batch_id = position.next_batch - 1] {
    append();
    hooks_.publish(staged, batch_id);
  });
}

void BatchRecorder::ReportClosed() {
  for (const int64_t finished = tasks_.finished();
       !unclosed_.empty() && unclosed_.front().first <= finished; unclosed_.pop_front()) {
    hooks_.closed(unclosed_.front().second);
  }
}

}  // namespace tailrace
