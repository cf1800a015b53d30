#include "host/host.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "base/overloaded.h"
#include "base/secrets.h"
#include "host/hosted_query.h"

namespace tailrace::host {
namespace {

std::vector<size_t> UnseenAmong(const std::vector<cluster::Probe>& probes) {
  std::vector<size_t> unseen;
  for (size_t i = 0; i < probes.size(); ++i) {
    if (const Location file = probes[i].File(); !file->Stat(file.path)) unseen.push_back(i);
  }
  return unseen;
}

}  // namespace

class Host::Queries {
 public:
  struct Entry {
    Entry(Resources resources, Share share, Peers::Post post)
        : query(resources, share, std::move(post)) {}

    std::mutex in_use;
    HostedQuery query;
  };

  Queries(Share share, int threads, int64_t memory, Post post)
      : share_(share), post_(std::move(post)), pool_(threads), budget_(memory) {}

  std::string Answer(cluster::Request request) {
    const std::string& run = request.run;
    return std::visit(
        Overloaded{
            [&](cluster::LookAtProbes& look) { return ToWire(UnseenAmong(look.probes)); },
            [&](cluster::OpenQuery& open) {
              Add(run);
              const std::string import_path = ImportPathOf(open.modules);
              return Use(run, [&](HostedQuery& query) { return query.Open(open, import_path); });
            },
            [&](cluster::RestoreState& saved) {
              return Use(run, [&](HostedQuery& query) { return query.Restore(saved.states); });
            },
            [&](cluster::RunBatch& batch) {
              return Use(run, [&](HostedQuery& query) { return query.Run(batch); });
            },
            [&](cluster::CloseQuery&) {
              Close(run);
              return std::string();
            }},
        request.body);
  }

  std::shared_ptr<Entry> Find(const std::string& run) {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(run);
    return found == entries_.end() ? nullptr : found->second;
  }

 private:
  void Add(const std::string& run) {
    const std::scoped_lock lock(mutex_);
    if (closed_early_.erase(run) > 0) FailCancelled();
    entries_[run] = std::make_shared<Entry>(
        Resources{pool_, budget_}, share_,
        [this, run](int host, std::string_view message) { post_(host, run, message); });
  }

  template <typename Action>
  std::string Use(const std::string& run, const Action& action) {
    const std::shared_ptr<Entry> entry = Find(run);
    if (!entry) {
      Fail(ErrorKind::kExecution, "WORKER_LOST", "Worker {} is lost. Ray has restarted it.",
           share_.index);
    }
    const std::scoped_lock lock(entry->in_use);
    return ToWire(action(entry->query));
  }

  void Close(const std::string& run) {
    std::unique_lock lock(mutex_);
    const auto entry = entries_.extract(run);
    if (!entry) return void(closed_early_.insert(run));
    lock.unlock();
    entry.mapped()->query.Cancel();
    const std::scoped_lock ended(entry.mapped()->in_use);
  }

  // The same modules keep their folder, so that Python processes that have them are used again.
  std::string ImportPathOf(const cluster::PythonModules& modules) {
    const std::scoped_lock lock(mutex_);
    return modules_.try_emplace(HashKey(ToWire(modules)), modules).first->second.import_path();
  }

  const Share share_;
  const Post post_;
  ThreadPool pool_;
  MemoryBudget budget_;
  std::mutex mutex_;
  std::map<uint64_t, cluster::UnpackedModules> modules_;
  std::map<std::string, std::shared_ptr<Entry>> entries_;
  std::set<std::string> closed_early_;  // Requests can overtake each other.
};

Host::Host(Share share, int threads, int64_t memory, double node_fraction, Post post) {
  NoteEnvironmentSecrets();
  const double by_default =
      std::min(node_fraction, 1.0) * static_cast<double>(MemoryBudget::DefaultLimit());
  queries_ = std::make_unique<Queries>(
      share, threads, memory > 0 ? memory : static_cast<int64_t>(by_default), std::move(post));
}

Host::~Host() = default;

std::string Host::Answer(std::string_view request) try {
  return ToWire(cluster::Reply{.answer = queries_->Answer(FromWire<cluster::Request>(request))});
} catch (...) {
  const Error error = CurrentError();
  return ToWire(cluster::Reply{
      cluster::Reply::Failure{error.kind(), error.condition(), std::string(error.message())}});
}

void Host::Deliver(const std::string& run, std::string_view message) {
  if (const auto entry = queries_->Find(run)) entry->query.peers().Deliver(message);
}

void Host::Abort(const std::string& run, const std::string& cause) {
  if (const auto entry = queries_->Find(run)) {
    entry->query.peers().Abort(
        std::make_exception_ptr(Error(ErrorKind::kExecution, "WORKER_LOST", cause)));
  }
}

}  // namespace tailrace::host
