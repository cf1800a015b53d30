// Hands rows, or whole groups with their state, to a user's function.

#include <arrow/array/array_base.h>
#include <arrow/type.h>

#include "base/clock.h"
#include "operators/event_time.h"
#include "operators/factories.h"
#include "operators/layout.h"
#include "operators/stateful.h"
#include "operators/whole_groups.h"
#include "state/key_groups.h"
#include "types/column_builder.h"

namespace tailrace {
namespace {

using Timers = plan::Apply::Timers;

// A task for each worker, for one batch.
class Tasks {
 public:
  Tasks(const plan::Node& node, int input, const Settings& settings, Batch& batch,
        const Consumer& out)
      : apply_(std::get<plan::Apply>(node.operation)),
        signature_{plan::FieldsOf(apply_.inputs[input].columns),
                   plan::FieldsOf(apply_.inputs[input].keys), plan::FieldsOf(apply_.columns),
                   apply_.parameters},
        output_(PositionsOf(node.output, apply_.columns)),
        settings_(settings),
        batch_(batch),
        out_(out),
        tasks_(batch.resources.workers()) {}

  // Returns the groups' new states.
  Chunk Feed(int worker, const UserTask::Input& input) {
    if (!tasks_[worker]) tasks_[worker] = apply_.function->Start(signature_, settings_);
    Chunk states;
    tasks_[worker]->Feed(input, OutputOf(worker, states));
    return states;
  }

  void Finish() {
    batch_.ForEachWorker([&](int worker) {
      Chunk none;
      if (tasks_[worker]) tasks_[worker]->Finish(OutputOf(worker, none));
    });
  }

 private:
  UserTask::Output OutputOf(int worker, Chunk& states) const {
    const auto emit = [this, worker](const Chunk& rows) {
      for (int64_t row = 0; row < rows.rows; row += kChunkRows)
        out_(worker,
             Slice(SelectColumns(rows, output_), row, std::min(kChunkRows, rows.rows - row)));
    };
    return {emit, [&states](Chunk given) { states = std::move(given); }, &batch_.cancelled};
  }

  const plan::Apply& apply_;
  const UserFunction::Signature signature_;
  const std::vector<int> output_;
  const Settings& settings_;
  Batch& batch_;
  const Consumer& out_;
  std::vector<std::unique_ptr<UserTask>> tasks_;
};

class MapOperator : public Operator {
 public:
  MapOperator(plan::Node node, Settings settings)
      : node_(std::move(node)), settings_(std::move(settings)) {}

  void Run(Batch& batch, const Consumer& out) override {
    const std::vector<int> columns = PositionsOf(
        std::get<plan::Apply>(node_.operation).inputs[0].columns, node_.inputs[0]->output);
    Tasks tasks(node_, 0, settings_, batch, out);
    inputs[0]->Run(batch, [&](int worker, const Chunk& chunk) {
      tasks.Feed(worker, {SelectColumns(chunk, columns)});
    });
    tasks.Finish();
  }

 private:
  plan::Node node_;
  Settings settings_;
};

// A key's record holds the bytes that the function gave as its state, and expires when the function
// is next to be called without rows. Empty bytes mean that the key is to go.
class GroupsOperator : public StatefulOperator {
 public:
  GroupsOperator(plan::Node node, Settings settings)
      : node_(std::move(node)),
        apply_(std::get<plan::Apply>(node_.operation)),
        settings_(std::move(settings)) {
    constexpr std::array kTimers = {"no timers", "timers by processing time",
                                    "timers by event time"};
    identity_ = {
        apply_.parameters.Get("operator", ""), DescribeExprs(KeysOf(0)),
        apply_.parameters.Get("state", "") + ", " + kTimers[std::to_underlying(apply_.timers)]};
    options_.layout.blobs = 1;
  }

  bool ActsOnWatermark() const override { return apply_.timers == Timers::kEventTime; }
  bool ActsOnClock() const override { return apply_.timers == Timers::kProcessingTime; }

  // The function can give any time, so no watermark holds after it unless the user names a column.
  std::optional<int64_t> OutputWatermark(int64_t query_watermark) const override {
    const bool has_time = std::ranges::any_of(
        apply_.columns, [](const plan::Column& column) { return column.delay_micros.has_value(); });
    return has_time ? InputWatermark(query_watermark) : std::nullopt;
  }

 private:
  enum Phase : uint8_t { kRows, kTimers, kInitialState };
  static constexpr int64_t kAtOnce = kBeforeAll + 1;

  std::vector<ExprPtr> KeysOf(int input) const {
    std::vector<ExprPtr> keys;
    for (const plan::Column& key : apply_.inputs[input].keys) keys.push_back(key.Ref());
    return keys;
  }

  void Process(Batch& batch, Watermarks watermarks, const Consumer& out) override {
    const bool by_clock = ActsOnClock() && persistent();
    const int64_t due = state_->AdvanceEviction(by_clock ? batch.inputs.timestamp_micros : kAtOnce);
    if (inputs.size() > 1 && state_->tally() == 0) {
      state_->tally() = 1;
      Tasks initial(node_, 1, settings_, batch, out);
      FeedGroups(1, initial, batch, kBeforeAll);
      initial.Finish();
    }
    Tasks tasks(node_, 0, settings_, batch, out);
    FeedGroups(0, tasks, batch, watermarks.late);
    batch.ForEachWorker([&](int worker) {
      StateTable& table = state_->table(worker);
      table.Expire(due, [&](std::span<Record* const> records) {
        Fire(records, table, due, worker, tasks, batch);
      });
    });
    tasks.Finish();
  }

  // Blocks go to the function side by side, and only this thread touches the state.
  void FeedGroups(int input, Tasks& tasks, Batch& batch, int64_t late) {
    const plan::Columns& layout = node_.inputs[input]->output;
    const std::vector<int> columns = PositionsOf(apply_.inputs[input].columns, layout);
    std::vector<WholeGroups::Block> blocks;
    const auto flush = [&] {
      std::vector<UserTask::Input> work;
      for (const WholeGroups::Block& block : blocks) {
        std::vector<Group> groups;
        for (int64_t i = 0; i < block.keys.size(); ++i) {
          groups.push_back({block.keys[i], state_->OwnerTable(block.keys[i]).Find(block.keys[i]),
                            block.starts[i + 1] - block.starts[i]});
        }
        work.push_back(InputFor(groups, input == 0 ? kRows : kInitialState, batch));
        work.back().rows = SelectColumns(block.rows, columns);
      }
      std::vector<Chunk> states(work.size());
      batch.resources.pool.ParallelFor(static_cast<int>(work.size()),
                                       [&](int i) { states[i] = tasks.Feed(i, work[i]); });
      for (size_t i = 0; i < blocks.size(); ++i) {
        for (int64_t group = 0; group < states[i].rows; ++group)
          Save(blocks[i].keys[group], states[i], group);
      }
      for (int worker = 0; worker < batch.resources.workers(); ++worker)
        state_->table(worker).Relieve();
      blocks.clear();
    };
    const auto on_time = [&](Chunk chunk) {
      if (!apply_.time || input > 0) return chunk;
      const auto [behind, kept] =
          SplitAt(EventTimes(chunk.columns[PositionOf(apply_.time->id, layout)]), late);
      batch.rejects.ReportRows(RejectReason::kLate, OriginOf(node_, 0), chunk, behind, late);
      counters_.dropped += std::ssize(behind);
      return KeepRows(chunk, kept);
    };
    const auto take = [&](WholeGroups::Block block) {
      blocks.push_back(std::move(block));
      if (std::ssize(blocks) == batch.resources.workers()) flush();
    };
    WholeGroups(KeysOf(input), layout).Run(*inputs[input], batch, take, on_time);
    flush();
  }

  struct Group {
    std::string_view key;
    Record* record;
    int32_t rows;
  };

  UserTask::Input InputFor(const std::vector<Group>& groups, Phase phase, const Batch& batch,
                           int64_t due = 0) const {
    ColumnBuilder counts(arrow::int32());
    ColumnBuilder states(arrow::binary());
    std::vector<const char*> cursors;
    for (const Group& group : groups) {
      counts.Append(group.rows);
      states.AppendString(group.record != nullptr ? StateOf(group.record).view() : "");
      cursors.push_back(group.key.data());
    }
    UserTask::Input input;
    input.rows = Concatenate({}, plan::TypesOf(apply_.inputs[0].columns));
    input.groups = DecodeRows(plan::TypesOf(apply_.inputs[0].keys), cursors);
    input.groups.columns.insert(input.groups.columns.begin(), {counts.Finish(), states.Finish()});
    const auto millis = [](int64_t micros) { return FloorDivide(micros, kMicrosPerMilli); };
    input.facts = {{"phase", phase},
                   {"now", millis(batch.inputs.timestamp_micros)},
                   {"due", millis(due)},
                   {"watermark",
                    InputWatermark(batch.watermark)
                        .transform([&](int64_t time) { return millis(std::max<int64_t>(time, 0)); })
                        .value_or(-1)}};
    return input;
  }

  Blob& StateOf(Record* record) const { return options_.layout.blob(record->value(), 0); }

  void Save(std::string_view key, const Chunk& states, int64_t row) {
    StateTable& table = state_->OwnerTable(key);
    Record* record = table.Find(key);
    if (record == nullptr && StringAt(*states.columns[0], row).empty()) return;
    Store(table, record != nullptr ? record : table.Add(key, GroupOf(HashKey(key))), states, row,
          kAtOnce);
  }

  void Store(StateTable& table, Record* record, const Chunk& states, int64_t row,
             int64_t earliest) {
    const std::string_view bytes = StringAt(*states.columns[0], row);
    if (bytes != StateOf(record).view()) {
      StateOf(record).Assign(bytes, table.arena());
      table.MarkChanged(record);
      ++(bytes.empty() ? counters_.removed : counters_.updated);
    }
    const int64_t expiry = states.columns[1]->IsNull(row)
                               ? kNever
                               : std::max(IntegerAt(*states.columns[1], row), earliest);
    table.SetExpiry(record, bytes.empty() ? kAtOnce : expiry);
  }

  void Fire(std::span<Record* const> records, StateTable& table, int64_t due, int worker,
            Tasks& tasks, const Batch& batch) {
    std::vector<Group> groups;
    for (Record* record : records) {
      if (!StateOf(record).empty()) groups.push_back({record->key(), record, 0});
    }
    if (groups.empty()) return;
    const Chunk states = tasks.Feed(worker, InputFor(groups, kTimers, batch, due));
    for (int64_t i = 0; i < states.rows; ++i) Store(table, groups[i].record, states, i, due + 1);
  }

  const plan::Node node_;
  const plan::Apply& apply_;
  const Settings settings_;
};

}  // namespace

OperatorPtr MakeApply(const plan::Node& node, const Settings& settings) {
  if (std::get<plan::Apply>(node.operation).by_group)
    return std::make_unique<GroupsOperator>(node, settings);
  return std::make_unique<MapOperator>(node, settings);
}

}  // namespace tailrace
