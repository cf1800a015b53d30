#include "runtime/query_states.h"

#include <algorithm>
#include <map>

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "base/log.h"

namespace tailrace {
namespace {

// How much state may stay in memory, apart from the budget.
int64_t CacheBytes(const Options& conf) {
  constexpr std::string_view kProvider = "spark.sql.streaming.stateStore.providerClass";
  const std::string provider = conf.Get(kProvider, ".HDFSBackedStateStoreProvider");
  if (provider.ends_with(".HDFSBackedStateStoreProvider")) return kNever;
  if (!provider.ends_with(".RocksDBStateStoreProvider")) {
    Refuse(fmt::format("the state store provider `{}`", provider));
  }
  return conf.GetBytes("spark.tailrace.state.cacheSize").value_or(64 << 20);
}

// An id is "operator <name> <keys> <values> <ordinal>", with hashes for the keys and values, since
// their expressions can hold a secret.
std::vector<std::string> PartsOf(const std::string& id) { return absl::StrSplit(id, ' '); }

}  // namespace

QueryStates::QueryStates(std::vector<PhysicalPlan::Stateful> operators,
                         const std::optional<Location>& folder, const Options& conf,
                         Resources resources, Share share)
    : pool_(resources.pool) {
  std::ranges::stable_sort(operators, {}, &PhysicalPlan::Stateful::sources);
  const int64_t cache_bytes = CacheBytes(conf);
  std::map<std::string, int> uses;
  for (const auto& [op, sources] : operators) {
    const StateIdentity& identity = op->identity();
    const std::string id = fmt::format("operator {} {:016x} {:016x}", identity.name,
                                       HashKey(identity.keys), HashKey(identity.values));
    entries_.push_back({op, fmt::format("{} {}", id, uses[id]++)});
    op->Persist(folder, cache_bytes, resources, share);
  }
}

std::optional<Error> QueryStates::FindMismatch(const Checkpoint& checkpoint) const {
  for (const std::string& id : checkpoint.StateIds()) {
    const std::vector<std::string> stored = PartsOf(id);
    if (stored[0] != "operator" || std::ranges::contains(entries_, id, &Entry::id)) continue;
    const auto refusal = [&](const char* condition, const std::string& reason) {
      return Error(ErrorKind::kUnsupported, condition,
                   fmt::format("The query has changed, and cannot use the state in its checkpoint: "
                               "{}. Undo the change, or give the query a new checkpointLocation.",
                               reason));
    };
    for (const Entry& entry : entries_) {
      const std::vector<std::string> wanted = PartsOf(entry.id);
      if (wanted[1] != stored[1] || checkpoint.FindState(entry.id) != nullptr) continue;
      if (wanted[2] != stored[2]) {
        return refusal(
            "STATE_STORE_KEY_SCHEMA_NOT_COMPATIBLE",
            fmt::format("{} was not keyed by [{}]", stored[1], entry.op->identity().keys));
      }
      return refusal("STATE_STORE_VALUE_SCHEMA_NOT_COMPATIBLE",
                     fmt::format("{} did not keep [{}]", stored[1], entry.op->identity().values));
    }
    return refusal("STREAMING_STATEFUL_OPERATOR_NOT_MATCH_IN_STATE_METADATA",
                   fmt::format("it no longer has the operator {}", stored[1]));
  }
  return std::nullopt;
}

SavedStates QueryStates::SavedIn(const Checkpoint& checkpoint) const {
  if (const auto mismatch = FindMismatch(checkpoint)) throw Error(*mismatch);
  SavedStates states;
  for (const Entry& entry : entries_) {
    if (const SavedState* saved = checkpoint.FindState(entry.id)) {
      states[entry.id] = *saved;
    } else if (checkpoint.position.next_batch > 0) {
      Log(LogLevel::kWarning,
          "The operator {} is new to this checkpoint, so it starts with no state",
          entry.op->identity().name);
    }
  }
  return states;
}

void QueryStates::Restore(const SavedStates& saved) {
  for (const Entry& entry : entries_) {
    if (saved.contains(entry.id)) entry.op->state().Restore(saved.at(entry.id), pool_);
  }
}

std::map<std::string, int64_t> QueryStates::CountKeys() const {
  std::map<std::string, int64_t> keys;
  for (const Entry& entry : entries_) keys[entry.id] = entry.op->state().records();
  return keys;
}

SavedStates QueryStates::Commit() {
  SavedStates changes;
  for (const Entry& entry : entries_) changes[entry.id] = entry.op->state().Commit(pool_);
  return changes;
}

bool QueryStates::HasTimers() const {
  return std::ranges::any_of(entries_, [](const Entry& entry) { return entry.op->ActsOnClock(); });
}

int64_t QueryStates::NextTimer() const {
  int64_t next = kNever;
  for (const Entry& entry : entries_) {
    if (entry.op->ActsOnClock()) next = std::min(next, entry.op->state().EarliestExpiry());
  }
  return next;
}

bool QueryStates::WouldAct(int64_t from, int64_t to) const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    return entry.op->ActsOnWatermark() &&
           entry.op->InputWatermark(to).value_or(0) >
               std::max<int64_t>(0, entry.op->InputWatermark(from).value_or(0));
  });
}

}  // namespace tailrace
