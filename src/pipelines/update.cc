#include "pipelines/update.h"

#include <algorithm>

#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include "base/log.h"
#include "base/uuid.h"
#include "pipelines/scheduler.h"
#include "session/statements.h"
#include "sql/parser.h"

namespace tailrace::pipelines {
namespace {

using Refresh = Target::Refresh;

void ShowPlan(const Plan& plan, const Caller& caller) {
  for (const PlannedFlow& flow : plan.flows) {
    const Output& target = *flow.target->output;
    std::string line = fmt::format("{} {}", target.KindName(), target.Key());
    if (flow.name != target.Key()) line += ", by the flow " + flow.name;
    for (const char* joint = ", from "; const Output* input : flow.usage.tables)
      line += std::exchange(joint, " and ") + input->Key();
    if (flow.target->refresh != Refresh::kIncremental)
      line += flow.target->refresh == Refresh::kFull ? " (refreshed in full)" : " (excluded)";
    caller.show(line);
  }
  caller.show("The pipeline is valid. Nothing was changed.");
}

// A view may read another, so each round creates those whose inputs exist.
void CreateStoredViews(const Plan& plan, const Options& conf, Session& owner) {
  std::vector<const Output*> waiting = plan.stored_views;
  for (size_t before = 0; !waiting.empty();) {
    const bool is_last_round = std::exchange(before, waiting.size()) == waiting.size();
    std::erase_if(waiting, [&](const Output* view) {
      const Flow& flow = *plan.flows_of.at(view->Key())[0];
      const auto session = SessionFor(Overlay(conf, flow.conf), owner);
      auto create =
          std::get<sql::CreateView>(sql::ParseStatement(view->text, session->conf().settings()));
      create.replace = true;
      for (const std::string& database : {flow.database, view->table.database})
        owner.engine().warehouse().CreateDatabase(database);
      session->UseDatabase({flow.database});
      try {
        Execute(*session, create, false);
        return true;
      } catch (const Error&) {
        if (is_last_round) throw;
        return false;
      }
    });
  }
}

// An update that has been planned, and may now change things.
class Update {
 public:
  Update(Plan& plan, const Options& conf, const UpdateRequest& request,
         const StorageFolder& storage, Session& owner, const Caller& caller)
      : plan_(plan),
        conf_(conf),
        request_(request),
        caller_(caller),
        place_{plan, storage, owner, NewUuid()},
        session_(SessionFor(conf, owner)),
        reporter_(plan, {conf.Get(kNameKey, storage.root().Name()), storage.root().Name(),
                         request.continuous, true, began_}) {}

  void Run(Graphs& graphs) {
    graphs.Track(reporter_.status());
    reporter_.SetUpdateState(
        "RUNNING",
        fmt::format("The {} update has begun.", request_.continuous ? "continuous" : "triggered"));
    try {
      PrepareTargets();
      const bool stopped = RunFlows();
      End(stopped ? "STOPPED" : "COMPLETED", stopped ? "was stopped after" : "has completed in");
    } catch (...) {
      End("FAILED", "has failed after");
      throw;
    }
  }

 private:
  void PrepareTargets() {
    for (const auto& [key, target] : plan_.targets) {
      if (target.refresh == Refresh::kFull)
        note_.replaces[key] = target.generation.value_or(Generation()).text;
    }
    if (!note_.replaces.empty()) {
      place_.storage.Write(note_);
      reporter_.SetUpdateState(
          "RUNNING",
          "Refreshing in full: " +
              absl::StrJoin(note_.replaces, ", ",
                            [](std::string* out, const auto& entry) { *out += entry.first; }));
    }
    for (const PlannedFlow& flow : plan_.flows) {
      for (const Output* input : flow.usage.streamed) {
        if (!note_.replaces.contains(input->Key()) || flow.target->refresh == Refresh::kFull ||
            !flow.target->generation)
          continue;
        reporter_.SetUpdateState(
            "WARNING",
            fmt::format("{} streams from {}, and will fail until it is refreshed in full too.",
                        flow.target->output->Key(), input->Key()));
      }
    }
    for (auto& [key, target] : plan_.targets) {
      if (target.refresh != Refresh::kNone) Prepare(target, *session_, place_.storage);
    }
  }

  // Returns whether it was stopped.
  bool RunFlows() {
    Scheduler scheduler(place_, reporter_, conf_, request_.continuous);
    Show(false);
    // A full refresh can change the columns that stored views read.
    bool has_views = false;
    const auto store_views = [&] {
      if (!has_views && (has_views = scheduler.HasReplacedAll()))
        CreateStoredViews(plan_, conf_, place_.owner);
    };
    constexpr int64_t kStep = 100 * kMicrosPerMilli;
    constexpr int64_t kStepsInSecond = kMicrosPerSecond / kStep;
    for (int64_t step = 1; !scheduler.Await(kStep); ++step) {
      if (caller_.wants_stop()) scheduler.Stop();
      store_views();
      Show(step % (request_.continuous ? 10 * kStepsInSecond : kStepsInSecond) == 0);
      if (step % (5 * kStepsInSecond) == kStepsInSecond) WriteEvents();
    }
    store_views();
    if (!scheduler.HasReplacedAll()) {
      note_.given_up = true;
      place_.storage.Write(note_);
    }
    ThrowIfAny(scheduler.failures());
    return scheduler.stopped();
  }

  static void ThrowIfAny(const std::vector<std::pair<std::string, Error>>& failures) {
    if (failures.empty()) return;
    std::vector<std::string> lines;
    for (const auto& [flow, error] : failures)
      lines.push_back(fmt::format("The flow {} has failed: {}", flow, error.message()));
    const bool is_final = std::ranges::all_of(failures, [](const auto& failure) {
      return failure.second.kind() == ErrorKind::kAnalysis;
    });
    Fail(is_final ? ErrorKind::kAnalysis : ErrorKind::kExecution, failures[0].second.condition(),
         "{}", absl::StrJoin(lines, "\n"));
  }

  void End(const char* state, const char* phrase) {
    const double seconds = static_cast<double>(SystemClock().Now() - began_) / kMicrosPerSecond;
    reporter_.SetUpdateState(state, fmt::format("The update {} {:.2f} s.", phrase, seconds));
    WriteEvents();
    Show(false);
  }

  void Show(bool with_counts) {
    for (const std::string& line : reporter_.TakeLines(with_counts)) caller_.show(line);
  }

  // The tables matter more than the log of them, so its failure stops nothing.
  void WriteEvents() {
    constexpr size_t kMostUnwritten = 100'000;
    if (unwritten_.size() > kMostUnwritten) unwritten_.clear();
    unwritten_.append_range(reporter_.TakeEvents());
    if (unwritten_.empty()) return;
    try {
      AppendEvents(*session_, place_.storage.event_log(), conf_.Get(kNameKey, ""), place_.update_id,
                   unwritten_);
      unwritten_.clear();
    } catch (...) {
      Log(LogLevel::kWarning, "Cannot write the event log: {}", CurrentError().what());
    }
  }

  Plan& plan_;
  const Options& conf_;
  const UpdateRequest& request_;
  const Caller& caller_;
  const int64_t began_ = SystemClock().Now();
  const Workplace place_;
  const std::unique_ptr<Session> session_;
  Reporter reporter_;
  RefreshNote note_{request_.attempts_id};
  std::vector<Event> unwritten_;
};

}  // namespace

void RunUpdate(const Graph& graph, const UpdateRequest& request, const std::string& storage,
               Session& owner, Graphs& graphs, const Caller& caller) {
  graph.ThrowIfInvalid();
  if (storage.empty())
    FailAnalysis("PIPELINE_STORAGE_ROOT_INVALID", "The pipeline needs a storage folder.");
  const StorageFolder folder(Locate(storage, graph.conf()));
  const StorageHandle lock = request.dry ? nullptr : folder.Lock();
  Plan plan(graph, request, owner, folder);
  if (request.dry) return ShowPlan(plan, caller);
  Update(plan, graph.conf(), request, folder, owner, caller).Run(graphs);
}

}  // namespace tailrace::pipelines
