#include "delta/table.h"

#include <algorithm>
#include <deque>
#include <map>

#include <absl/strings/str_join.h>

#include "base/clock.h"
#include "base/error.h"

namespace tailrace::delta {

TablePtr Table::Open(const Location& folder) {
  // The latest stay open, for jobs that read or write one table in many short statements.
  constexpr size_t kKeptOpen = 16;
  static std::mutex mutex;
  static auto& open = *new std::map<std::pair<Storage*, std::string>, std::weak_ptr<Table>>();
  static auto& latest = *new std::deque<TablePtr>();
  std::unique_lock lock(mutex);
  std::erase_if(open, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<Table>& known = open[{folder.storage.get(), folder.path}];
  TablePtr table = known.lock();
  if (!table) known = table = std::make_shared<Table>(folder);
  std::erase(latest, table);
  latest.push_back(table);
  if (latest.size() > kKeptOpen) latest.pop_front();
  lock.unlock();
  table->Verify();
  return table;
}

// The folder may have been deleted and written again.
void Table::Verify() {
  const std::scoped_lock lock(mutex_);
  if (snapshot_.exists() &&
      folder_->ReadIfExists(log_.CommitAt(snapshot_.version).path) != last_commit_)
    snapshot_ = Snapshot();
}

void Table::Adopt(std::string text) {
  snapshot_.Apply(snapshot_.version + 1, log_.Parse(snapshot_.version + 1, text));
  last_commit_ = std::move(text);
}

void Table::Update() {
  // If our version has been cleaned up, the next being absent would not mean that it is free.
  const auto own =
      snapshot_.exists() ? folder_->Stat(log_.CommitAt(snapshot_.version).path) : std::nullopt;
  if (!own || own->size != std::ssize(last_commit_)) {
    snapshot_ = log_.Load();
    if (!snapshot_.exists()) return;
    last_commit_ = folder_->ReadIfExists(log_.CommitAt(snapshot_.version).path).value_or("");
    snapshot_.own_millis = log_.Parse(snapshot_.version, last_commit_).own_millis.value_or(0);
  }
  while (auto text = folder_->ReadIfExists(log_.CommitAt(snapshot_.version + 1).path))
    Adopt(std::move(*text));
}

Table::Version Table::Newest(bool with_files) {
  const std::scoped_lock lock(mutex_);
  Update();
  return {snapshot_.version, snapshot_.definition,
          with_files ? snapshot_.Files() : std::vector<FilePtr>()};
}

Table::Version Table::Existing(bool with_files) {
  Version newest = Newest(with_files);
  if (!newest.definition) {
    FailAnalysis(folder_->Stat(folder_.path) ? "DELTA_MISSING_DELTA_TABLE" : "PATH_NOT_FOUND",
                 "There is no Delta table at {}.", folder_.Uri());
  }
  return newest;
}

std::optional<int64_t> Table::ApplicationVersion(const std::string& application) {
  const std::scoped_lock lock(mutex_);
  Update();
  const auto found = snapshot_.transactions.find(application);
  return found == snapshot_.transactions.end() ? std::nullopt
                                               : std::optional(found->second.version);
}

bool Table::Conflicts(const Transaction& transaction) const {
  const DefinitionPtr& now = snapshot_.definition;
  const DefinitionPtr& read = transaction.read_definition;
  if (!now || !read) return now != read;
  if (now != read && (now->metadata != read->metadata || now->protocol != read->protocol)) {
    // An append's files stay valid under new properties, and beside new columns that may be null.
    const bool appends =
        transaction.definition == read && transaction.conflicts == Transaction::Conflicts::kNone;
    if (!appends || now->id != read->id || !now->HoldsFilesOf(*read)) return true;
    now->RequireWritable(!transaction.data_change  ? Definition::Change::kRearrange
                         : transaction.removes_all ? Definition::Change::kReplaceAll
                                                   : Definition::Change::kAppend);
  }
  const bool any = transaction.conflicts == Transaction::Conflicts::kAnyChange ||
                   now->properties.Get("delta.isolationLevel") == "Serializable";
  if (transaction.conflicts != Transaction::Conflicts::kNone &&
      (any ? snapshot_.last_change : snapshot_.last_rewrite) > transaction.read_version)
    return true;
  return !std::ranges::all_of(transaction.removes,
                              [&](const FilePtr& file) { return snapshot_.IsLive(*file); });
}

std::string Table::TextOf(const Transaction& transaction) const {
  const bool redefines = transaction.definition != transaction.read_definition;
  const Definition& table = redefines ? *transaction.definition : *snapshot_.definition;
  const bool blind = transaction.conflicts == Transaction::Conflicts::kNone &&
                     transaction.removes.empty() && !transaction.removes_all;
  std::optional<int64_t> own_millis;
  if (table.properties.GetBool("delta.enableInCommitTimestamps", false)) {
    own_millis = std::max(SystemClock().Now() / kMicrosPerMilli, snapshot_.own_millis + 1);
  }
  std::vector<std::string> actions{
      CommitInfo(transaction.operation, blind, transaction.read_version, own_millis)};
  if (redefines && (!snapshot_.exists() || table.protocol != snapshot_.definition->protocol))
    actions.push_back(table.protocol);
  if (redefines) actions.push_back(table.metadata);
  if (transaction.once)
    actions.push_back(delta::ApplicationVersion(transaction.once->first, transaction.once->second));
  for (const FilePtr& file : transaction.removes_all ? snapshot_.Files() : transaction.removes)
    actions.push_back(Remove(*file, transaction.data_change));
  actions.append_range(transaction.adds);
  if (table.HasFeature("rowTracking") && !transaction.adds.empty()) {
    actions.push_back(AssignRowIds(snapshot_, std::span(actions).last(transaction.adds.size())));
  }
  return absl::StrJoin(actions, "\n") + "\n";
}

Table::Outcome Table::Commit(const Transaction& transaction) {
  std::unique_lock lock(mutex_);
  std::string text;
  do {
    Update();
    if (transaction.once) {
      const auto done = snapshot_.transactions.find(transaction.once->first);
      if (done != snapshot_.transactions.end() && done->second.version >= transaction.once->second)
        return Outcome::kDoneBefore;
    }
    if (Conflicts(transaction)) return Outcome::kConflict;
    text = TextOf(transaction);
  } while (!folder_->PutIfAbsent(log_.CommitAt(snapshot_.version + 1).path, text));
  Adopt(std::move(text));
  unreviewed_ += std::max<int64_t>(1, std::ssize(transaction.adds));
  lock.unlock();
  const std::scoped_lock users(users_mutex_);
  for (const auto& changed : subscribers_) changed();
  return Outcome::kCommitted;
}

void Table::FailConflict() const {
  Fail(ErrorKind::kExecution, "DELTA_CONCURRENT_WRITE",
       "Another writer has changed the table {} in a way that conflicts with this write.",
       folder_.Name());
}

// A review costs as much as the table has files.
bool Table::TakeDueReview(int64_t least_files) {
  const std::scoped_lock lock(mutex_);
  if (unreviewed_ < std::max(least_files, snapshot_.file_count() / 50) && !IsCheckpointDue())
    return false;
  unreviewed_ = 0;
  return true;
}

// A checkpoint costs as much as the table has actions, so they grow further apart with it.
bool Table::IsCheckpointDue() const {
  if (!snapshot_.exists()) return false;
  const int64_t interval =
      snapshot_.definition->properties.GetInt("delta.checkpointInterval", 1).value_or(10);
  return snapshot_.version - snapshot_.checkpoint_version >= interval &&
         snapshot_.later_actions * 10 >= snapshot_.checkpoint_actions;
}

std::optional<int64_t> Table::TakeDueCheckpoint() {
  const std::scoped_lock lock(mutex_);
  if (!IsCheckpointDue()) return std::nullopt;
  // Tombstones expire, so this overestimates; the cap keeps opening the table quick regardless.
  constexpr int64_t kLargest = 200'000;
  snapshot_.checkpoint_actions =
      std::max(snapshot_.file_count(),
               std::min(kLargest, snapshot_.checkpoint_actions +
                                      std::exchange(snapshot_.later_actions, 0) / 2));
  return snapshot_.checkpoint_version = snapshot_.version;
}

Table::Pin Table::PinSince(int64_t millis) {
  const std::scoped_lock lock(users_mutex_);
  std::erase_if(pins_, [](const auto& pin) { return pin.expired(); });
  const auto pin = std::make_shared<std::atomic<int64_t>>(millis);
  pins_.push_back(pin);
  return pin;
}

// File systems stamp files with a coarser clock.
Table::Pin Table::PinFromNow() { return PinSince(SystemClock().Now() / kMicrosPerMilli - 1000); }

int64_t Table::OldestPin() {
  const std::scoped_lock lock(users_mutex_);
  int64_t oldest = INT64_MAX;
  for (const auto& weak : pins_) {
    if (const Pin pin = weak.lock()) oldest = std::min(oldest, pin->load());
  }
  return oldest;
}

StorageHandle Table::Subscribe(std::function<void()> changed) {
  const std::scoped_lock lock(users_mutex_);
  return {this, [this, entry = subscribers_.insert(subscribers_.end(), std::move(changed))](void*) {
            const std::scoped_lock lock(users_mutex_);
            subscribers_.erase(entry);
          }};
}

}  // namespace tailrace::delta
