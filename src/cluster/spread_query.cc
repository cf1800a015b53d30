#include "cluster/spread_query.h"

#include <ranges>

#include "base/clock.h"
#include "base/uuid.h"
#include "cluster/messages.h"
#include "connectors/connectors.h"
#include "connectors/file/listing.h"
#include "python/interpreter.h"

namespace tailrace::cluster {
namespace {

// How long a query's end waits for hosts to abandon their batch.
constexpr int64_t kPatienceAtClose = 5 * kMicrosPerSecond;

// A source may be read-only, so its probe is something that is there already.
void AddSourceProbes(const ScanOperator& scan, std::vector<Probe>& probes) {
  const std::optional<SourceRecipe>& recipe = scan.source()->recipe;
  if (!recipe || !IsStoredFormat(recipe->spec.format)) return;
  for (const std::string& path : recipe->spec.paths | std::views::take(1)) {
    const Location folder = FixedPart(Locate(path, recipe->conf));
    const std::optional<FileInfo> info = folder->Stat(folder.path);
    if (folder->IsRemote() || !info) continue;
    const std::vector<std::string> names =
        info->is_folder ? folder->List(folder.path) : std::vector<std::string>();
    probes.push_back({folder.Uri(), names.empty() ? "" : std::ranges::max(names), recipe->conf});
  }
}

// A host that is paused, and comes back after its batch has run elsewhere, can still send its rows
// to a sink that does not stage. Repeats are allowed there, but an old update after a new one is
// not.
std::optional<SinkRecipe> RecipeForHosts(const Sink& sink, OutputMode mode) {
  std::optional<SinkRecipe> recipe = sink.Recipe();
  const bool is_safe =
      sink.Stages() || mode == OutputMode::kAppend || (recipe && recipe->spec.format == "noop");
  return is_safe ? recipe : std::nullopt;
}

class SpreadQuery : public Executor {
 public:
  SpreadQuery(Cluster& cluster, const QueryParts& parts, OutputMode mode)
      : cluster_(cluster),
        parts_(parts),
        output_(RecipeForHosts(*parts.output, mode)),
        rejects_(parts.rejects != nullptr ? parts.rejects->Recipe() : std::nullopt),
        nodes_(cluster.Muster(parts.cancelled)) {}

  ~SpreadQuery() override {
    cluster_.Tell(ToWire(Request{run_, CloseQuery()}), in_batch_ ? kPatienceAtClose : 0);
  }

  void Open(const SpreadSpec& spec) {
    RequireSharedFolders(spec.conf);
    OpenQuery open{spec.plan.bytes,
                   spec.table_fields,
                   spec.conf,
                   spec.mode,
                   parts_.state_folder.transform(&Location::Uri),
                   output_,
                   rejects_};
    if (spec.plan.calls_python || (output_ && output_->function))
      open.modules = PackModules(spec.conf.Get(python::kPathKey, ""));
    for (const std::string& outline : Ask<std::string>(std::move(open))) {
      if (outline == OutlineOf(parts_)) continue;
      Fail(ErrorKind::kExecution, "WORKER_PLAN_DIFFERS",
           "A worker has found other columns than the coordinator. A source has changed while the "
           "query was starting. Start it again.");
    }
  }

  int64_t Restore(const SavedStates& saved) override {
    Restored all;
    for (const Restored& part : Ask<Restored>(RestoreState{saved})) {
      for (const auto& [id, keys] : part.keys) all.keys[id] += keys;
      all.next_timer = std::min(all.next_timer, part.next_timer);
    }
    for (const auto& [id, state] : saved) state.RequireRecords(all.keys[id], *parts_.state_folder);
    return all.next_timer;
  }

  BatchOutcome Run(const BatchOrder& order) override {
    RunBatch run{order};
    for (const ScanOperator* table : parts_.physical.tables)
      run.tables.push_back(table->source()->Splits(table->request()));
    Sink& sink = *parts_.output;
    sink.Begin(order.key);
    if (parts_.rejects != nullptr) parts_.rejects->Begin(order.key);

    in_batch_ = true;
    std::vector<BatchOutcome> outcomes = Ask<BatchOutcome>(std::move(run));
    in_batch_ = false;
    BatchOutcome all = std::move(outcomes[0]);
    for (const BatchOutcome& outcome : outcomes | std::views::drop(1)) all.Add(outcome);
    for (size_t host = 0; host < nodes_.size(); ++host) all.figures.hosts[host].node = nodes_[host];
    for (std::string& result : all.results) sink.Adopt(result);
    if (!all.rows.empty()) {
      const std::unique_ptr<SinkWriter> writer = sink.NewWriter(0);
      for (const Chunk& chunk : InOrder(std::exchange(all.rows, {}))) writer->Write(chunk);
      all.results = {writer->Finish()};
    }
    if (!sink.Stages()) sink.Publish(order.key, all.results);
    return all;
  }

 private:
  // Throws the first failure of any host, without waiting for those that wait for it.
  template <typename Answer, typename Body>
  std::vector<Answer> Ask(Body body) {
    std::vector<Answer> answers(nodes_.size());
    cluster_.Ask(ToWire(Request{run_, std::move(body)}), parts_.cancelled,
                 [&](int host, const std::string& bytes) {
                   const auto [failure, answer] = FromWire<Reply>(bytes);
                   if (failure) throw Error(failure->kind, failure->condition, failure->message);
                   answers[host] = FromWire<Answer>(answer);
                 });
    return answers;
  }

  void RequireSharedFolders(const Options& conf) {
    const std::string name = "_tailrace_probe_" + run_;
    std::vector<Probe> written;
    if (parts_.state_folder) {
      const std::string state = parts_.state_folder->Uri();
      written.push_back({state.substr(0, state.rfind('/')), name, conf});
    }
    for (const std::optional<SinkRecipe>& sink : {output_, rejects_}) {
      if (sink && IsStoredFormat(sink->spec.format))
        written.push_back({sink->spec.path, name, sink->conf});
    }
    std::vector<Probe> probes = written;
    for (const auto* scans : {&parts_.physical.streams, &parts_.physical.tables}) {
      for (const ScanOperator* scan : *scans) AddSourceProbes(*scan, probes);
    }

    std::exception_ptr failure;
    try {
      for (const Probe& probe : written) probe.File()->Put(probe.File().path, "");
      RequireSeen(probes);
    } catch (...) {
      failure = std::current_exception();
    }
    for (const Probe& probe : written) probe.File()->Delete(probe.File().path);
    if (failure) std::rethrow_exception(failure);
  }

  void RequireSeen(const std::vector<Probe>& probes) {
    const auto unseen = Ask<std::vector<size_t>>(LookAtProbes{probes});
    for (size_t host = 0; host < unseen.size(); ++host) {
      for (const size_t position : unseen[host]) {
        const Location file = probes[position].File();
        if (!file->Stat(file.path)) continue;  // A source's file can have gone meanwhile.
        Fail(ErrorKind::kIllegalArgument, "PATH_NOT_SHARED",
             "Worker {}, on {}, does not see what the coordinator sees in {}. On a cluster, "
             "sources, tables and checkpoints must be on an object store, or on a file system that "
             "every node has at the same path.",
             host, nodes_[host], probes[position].folder);
      }
    }
  }

  Cluster& cluster_;
  const QueryParts parts_;
  const std::optional<SinkRecipe> output_;
  const std::optional<SinkRecipe> rejects_;
  const std::vector<std::string> nodes_;
  // New for each start, so that what a paused host sends later reaches no query.
  const std::string run_ = NewUuid();
  bool in_batch_ = false;
};

}  // namespace

Team TeamFor(Cluster& cluster, SpreadSpec spec) {
  return {cluster.hosts() * cluster.threads(),
          [&cluster, spec = std::move(spec)](const QueryParts& parts) {
            auto query = std::make_unique<SpreadQuery>(cluster, parts, spec.mode);
            query->Open(spec);
            return query;
          }};
}

}  // namespace tailrace::cluster
