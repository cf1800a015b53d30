#include "runtime/executor.h"

#include <future>

#include "base/stopwatch.h"
#include "operators/peers.h"

namespace tailrace {
namespace {

class LocalExecutor : public Executor {
 public:
  LocalExecutor(QueryParts parts, Resources resources, Peers* peers)
      : parts_(parts), resources_(resources), peers_(peers) {}

  int64_t Restore(const SavedStates& saved) override {
    parts_.states.Restore(saved);
    return parts_.states.NextTimer();
  }

  BatchOutcome Run(const BatchOrder& order) override {
    std::unique_ptr<SinkWriter> rejects_writer;
    std::optional<Rejects::Store> store;
    if (parts_.rejects != nullptr) {
      parts_.rejects->Begin(order.key);
      store = {order.key.query_id, order.key.batch_id, order.plan.timestamp,
               order.previous_watermark, [&](const Chunk& chunk) {
                 if (!rejects_writer) rejects_writer = parts_.rejects->NewWriter(0);
                 rejects_writer->Write(chunk);
               }};
    }
    Rejects rejects(std::move(store));
    Batch batch(resources_, rejects, parts_.cancelled, peers_);
    batch.inputs.timestamp_micros = order.plan.timestamp;
    batch.inputs.random_seed = order.plan.random_seed;
    batch.previous_watermark = order.previous_watermark;
    batch.watermark = order.plan.watermark;

    BatchOutcome outcome;
    Compute(order.key, batch, outcome);
    rejects.Flush();
    if (rejects_writer) outcome.reject_results = {rejects_writer->Finish()};
    for (int reason = 0; reason < std::ssize(outcome.rejected); ++reason) {
      outcome.rejected[reason] = rejects.count(static_cast<RejectReason>(reason));
      outcome.first_rejects[reason] = rejects.first(static_cast<RejectReason>(reason));
    }
    outcome.observations = std::move(batch.observations);
    outcome.figures = Measure(batch);
    return outcome;
  }

 private:
  void Compute(const BatchKey& key, Batch& batch, BatchOutcome& outcome) {
    const auto commit = [&] {
      Stopwatch watch;
      outcome.changes = parts_.states.Commit();
      outcome.state_commit_micros = watch.Lap();
    };
    if (parts_.output == nullptr) {
      outcome.rows = parts_.physical.CollectNumbered(batch);
      return commit();
    }
    Sink& sink = *parts_.output;
    sink.Begin(key);
    // The state and the sink's files each wait for the disk, so they are written side by side.
    std::future<void> committing;
    outcome.results = parts_.physical.WriteTo(sink, batch, [&] {
      const bool overlaps =
          sink.Stages() && !parts_.states.empty() && parts_.physical.output_rows() > 0;
      committing = std::async(overlaps ? std::launch::async : std::launch::deferred, commit);
    });
    if (!sink.Stages()) sink.Publish(key, outcome.results);
    committing.get();
  }

  Figures Measure(const Batch& batch) {
    Figures figures{.output_rows = parts_.physical.output_rows(),
                    .next_timer = parts_.states.NextTimer()};
    Figures::Host host{.exchanged_rows = batch.exchanged};
    for (const auto& input : parts_.inputs)
      host.input_rows += figures.input_rows.emplace_back(input->rows());
    for (const WatermarkOperator* op : parts_.physical.watermarks)
      figures.event_times.push_back(op->seen());
    for (const auto& [op, sources] : parts_.physical.stateful) {
      const StatefulOperator::Counters& counters = op->counters();
      figures.states.push_back({op->identity().name, op->RowsInState(), counters.updated,
                                counters.removed, counters.dropped, op->state().memory_bytes(),
                                op->state().spilled()});
      host.state_keys += op->state().records();
      host.state_bytes += op->state().memory_bytes();
    }
    if (peers_ == nullptr) return figures;
    host.bytes_sent = peers_->bytes_sent() - bytes_sent_;
    bytes_sent_ += host.bytes_sent;
    figures.hosts = {host};
    return figures;
  }

  const QueryParts parts_;
  const Resources resources_;
  Peers* const peers_;
  int64_t bytes_sent_ = 0;
};

}  // namespace

void BatchOutcome::Add(const BatchOutcome& other) {
  results.append_range(other.results);
  reject_results.append_range(other.reject_results);
  rows.append_range(other.rows);
  for (const auto& [id, saved] : other.changes) changes[id].Add(saved);
  state_commit_micros = std::max(state_commit_micros, other.state_commit_micros);
  for (size_t reason = 0; reason < rejected.size(); ++reason) {
    if (rejected[reason] == 0) first_rejects[reason] = other.first_rejects[reason];
    rejected[reason] += other.rejected[reason];
  }
  observations.append_range(other.observations);
  figures.Add(other.figures);
}

std::unique_ptr<Executor> MakeLocalExecutor(QueryParts parts, Resources resources, Peers* peers) {
  return std::make_unique<LocalExecutor>(parts, resources, peers);
}

}  // namespace tailrace
