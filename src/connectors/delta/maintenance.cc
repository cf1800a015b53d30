#include "connectors/delta/maintenance.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "base/error.h"
#include "base/log.h"
#include "connectors/delta/compaction.h"

namespace tailrace {
namespace {

struct Job {
  delta::TablePtr table;
  Settings settings;
};

int64_t LeastFiles(const Settings& settings) {
  return settings.conf.GetInt("spark.databricks.delta.autoCompact.minNumFiles", 1).value_or(50);
}

void CompactIfDue(const Job& job) {
  const Options& conf = job.settings.conf;
  const delta::DefinitionPtr definition = job.table->Newest(false).definition;
  if (!definition || definition->properties.GetBool("delta.enableRowTracking", false) ||
      !conf.GetBool("spark.databricks.delta.autoCompact.enabled",
                    definition->properties.GetBool("delta.autoOptimize.autoCompact", false))) {
    return;
  }
  const delta::Table::Version version = job.table->Existing(true);
  const std::vector<Bin> bins = PlanCompaction(
      version.files, TargetFileBytes(*definition, job.settings), LeastFiles(job.settings));
  if (bins.empty()) return;
  MemoryBudget budget(64 << 20);
  const auto in_turn = [](int count, const std::function<void(int)>& task) {
    for (int i = 0; i < count; ++i) task(i);
  };
  Compact(*job.table, version, bins, job.settings, budget, in_turn, false);
}

class Maintainer {
 public:
  Maintainer() {
    std::thread([this] { Serve(); }).detach();
  }

  void Add(Job job) {
    const std::scoped_lock lock(mutex_);
    if (std::ranges::contains(waiting_, job.table, &Job::table)) return;
    waiting_.push_back(std::move(job));
    changed_.notify_all();
  }

  void Await(const delta::Table* table) {
    const auto counts = [&](const delta::Table* other) {
      return other != nullptr && (table == nullptr || other == table);
    };
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] {
      return !counts(running_) && std::ranges::none_of(waiting_, [&](const Job& job) {
        return counts(job.table.get());
      });
    });
  }

 private:
  void Serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [&] { return !waiting_.empty(); });
      const Job job = std::move(waiting_.front());
      waiting_.pop_front();
      running_ = job.table.get();
      lock.unlock();
      Attempt("compact", job, [&] { CompactIfDue(job); });
      Attempt("checkpoint", job, [&] {
        if (const auto version = job.table->TakeDueCheckpoint())
          job.table->log().Checkpoint(*version);
      });
      lock.lock();
      running_ = nullptr;
      changed_.notify_all();
    }
  }

  static void Attempt(const char* action, const Job& job, const std::function<void()>& step) try {
    step();
  } catch (...) {
    Log(LogLevel::kWarning, "Could not {} {}: {}", action, job.table->folder().Name(),
        CurrentError().what());
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job> waiting_;
  const delta::Table* running_ = nullptr;
};

// Never destroyed, since its thread runs until the process ends.
Maintainer& TheMaintainer() {
  static auto* const kMaintainer = new Maintainer();
  return *kMaintainer;
}

}  // namespace

void MaintainSoon(const delta::TablePtr& table, const Settings& settings) {
  if (table->TakeDueReview(LeastFiles(settings) / 5)) TheMaintainer().Add({table, settings});
}

void AwaitMaintenance(const delta::Table* table) { TheMaintainer().Await(table); }

}  // namespace tailrace
