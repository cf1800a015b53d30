// Functions with OVER, on rows that are sorted by partition and then by order.

#include <algorithm>
#include <numeric>

#include <arrow/array/array_base.h>

#include "functions/elements.h"
#include "operators/factories.h"
#include "operators/layout.h"
#include "operators/whole_groups.h"

namespace tailrace {
namespace {

using RowList = std::vector<int32_t>;

// Needs only the row before, so a partition may be of any size.
class RankOperator : public Operator {
 public:
  RankOperator(const plan::Node& node, const plan::Over& over)
      : function_(over.call.name),
        partition_(over.partition_by, plan::IdsOf(node.inputs[0]->output)),
        order_(plan::ExprsOf(over.order_by), plan::IdsOf(node.inputs[0]->output)),
        output_(PositionsOf(node.output, InputThenNewColumns(node))) {}

  void Run(Batch& batch, const Consumer& out) override {
    std::optional<std::string> partition;
    std::string order;
    int32_t row_number = 0;
    int32_t rank = 0;
    int32_t dense_rank = 0;
    const int32_t& wanted = function_ == "rank"         ? rank
                            : function_ == "dense_rank" ? dense_rank
                                                        : row_number;
    inputs[0]->Run(batch, [&](int worker, Chunk chunk) {
      const auto encode = [&](const Evaluator& keys) {
        return EncodeRows(keys.Evaluate(chunk, batch.inputs).columns, chunk.rows, true);
      };
      const ByteRows partitions = encode(partition_);
      const ByteRows orders = encode(order_);
      ColumnBuilder numbers(arrow::int32());
      for (int64_t row = 0; row < chunk.rows; ++row) {
        if (partition != partitions[row]) {
          partition = partitions[row];
          row_number = dense_rank = 0;
        }
        if (++row_number == 1 || order != orders[row]) {
          order = orders[row];
          rank = row_number;
          ++dense_rank;
        }
        numbers.Append(wanted);
      }
      chunk.columns.push_back(numbers.Finish());
      out(worker, SelectColumns(chunk, output_));
    });
  }

 private:
  std::string function_;
  Evaluator partition_;
  Evaluator order_;
  std::vector<int> output_;
};

// Rows from `begin` up to `end`.
struct Span {
  int32_t begin;
  int32_t end;
  bool operator==(const Span&) const = default;
};

// One aggregate over a frame for each row.
class FrameAggregator {
 public:
  FrameAggregator(const Accumulator& accumulator, Chunk args, std::vector<bool> counted,
                  const Batch& batch)
      : accumulator_(accumulator),
        args_(std::move(args)),
        counted_(std::move(counted)),
        batch_(batch) {}

  ArrayPtr Aggregate(const std::vector<Span>& frames) {
    // A frame that only extends the one before it starts from that one's state.
    std::vector<char*> values;
    std::vector<bool> extends;
    RowList sources;
    for (size_t row = 0; row < frames.size(); ++row) {
      const Span frame = frames[row];
      if (row == 0 || frame != frames[row - 1]) {
        extends.push_back(row > 0 && frame.begin == frames[row - 1].begin &&
                          frame.end > frames[row - 1].end);
        Add(values.emplace_back(NewValue()),
            {extends.back() ? frames[row - 1].end : frame.begin, frame.end});
      }
      sources.push_back(static_cast<int32_t>(values.size()) - 1);
    }
    Flush();
    for (size_t i = 0; i < values.size(); ++i) {
      if (!extends[i]) continue;
      char* const added = std::exchange(values[i], NewValue());
      for (char* const part : {values[i - 1], added}) {
        const PackedCell packed{part, CellsOf({&part, 1}).blob(0).view()};
        accumulator_.Merge(CellsOf({&values[i], 1}), {&packed, 1}, arena_);
      }
    }
    return Take(accumulator_.Finish(CellsOf(values)), sources);
  }

 private:
  Cells CellsOf(std::span<char* const> values) const {
    return {values, 0, accumulator_.fixed_bytes};
  }

  char* NewValue() {
    const size_t size = accumulator_.fixed_bytes + sizeof(Blob);
    return static_cast<char*>(std::memset(arena_.Allocate(size), 0, size));
  }

  void Add(char* value, Span rows) {
    for (int32_t row = rows.begin; row < rows.end; ++row) {
      if (!counted_[row]) continue;
      cells_.push_back(value);
      rows_.push_back(row);
      if (rows_.size() == kChunkRows) Flush();
    }
  }

  void Flush() {
    batch_.FailIfCancelled();
    if (!rows_.empty()) accumulator_.Update(CellsOf(cells_), Take(args_, rows_).columns, arena_);
    cells_.clear();
    rows_.clear();
  }

  const Accumulator& accumulator_;
  const Chunk args_;
  const std::vector<bool> counted_;
  const Batch& batch_;
  Arena arena_;
  std::vector<char*> cells_;
  RowList rows_;
};

class OverOperator : public Operator {
 public:
  OverOperator(const plan::Node& node, const plan::Over& over)
      : over_(over),
        layout_(plan::IdsOf(node.inputs[0]->output)),
        partitions_(over.partition_by, node.inputs[0]->output),
        output_(PositionsOf(node.output, InputThenNewColumns(node))) {}

  void Run(Batch& batch, const Consumer& out) override {
    partitions_.Run(*inputs[0], batch, [&](WholeGroups::Block block) {
      block.rows.columns.push_back(Compute(block, batch));
      const Chunk result = SelectColumns(block.rows, output_);
      for (int64_t row = 0; row < result.rows; row += kChunkRows)
        out(0, Slice(result, row, std::min(kChunkRows, result.rows - row)));
    });
  }

 private:
  ArrayPtr Compute(const WholeGroups::Block& block, const Batch& batch) const {
    const auto evaluate = [&](const std::vector<ExprPtr>& exprs) {
      return Evaluator(exprs, layout_).Evaluate(block.rows, batch.inputs);
    };
    const Chunk keys = evaluate(plan::ExprsOf(over_.order_by));
    const ByteRows encoded = EncodeRows(keys.columns, keys.rows, true);
    std::vector<Span> partitions;
    std::vector<Span> peers;
    for (size_t group = 0; group + 1 < block.starts.size(); ++group) {
      const Span partition{block.starts[group], block.starts[group + 1]};
      partitions.resize(partition.end, partition);
      for (Span run{0, partition.begin}; run.end < partition.end; peers.resize(run.end, run)) {
        for (run.begin = run.end++;
             run.end < partition.end && encoded[run.end] == encoded[run.begin];)
          ++run.end;
      }
    }
    const plan::AggregateCall& call = over_.call;
    if (!call.accumulator && call.args.empty()) return Distribute(partitions, peers);
    std::vector<Span> frames = peers;
    for (int side = 0; side < 2; ++side) {
      const ExprPtr& value = over_.frame[side].value;
      Bound(side, partitions, keys, value ? evaluate({value}).columns[0] : nullptr, frames);
    }
    for (Span& frame : frames) frame.end = std::max(frame.begin, frame.end);
    if (!call.accumulator) return Pick(evaluate(call.args), partitions, frames);
    std::vector<bool> counted(keys.rows, !call.filter);
    for (const int32_t row :
         call.filter ? TrueRows(*evaluate({call.filter}).columns[0]) : RowList())
      counted[row] = true;
    const auto used = std::span(call.args).first(call.accumulator->argument_types.size());
    return FrameAggregator(*call.accumulator, evaluate({used.begin(), used.end()}),
                           std::move(counted), batch)
        .Aggregate(frames);
  }

  // Moves the starts or the ends of the frames, which are those of each row's peers.
  void Bound(int side, const std::vector<Span>& partitions, const Chunk& keys,
             const ArrayPtr& limits, std::vector<Span>& frames) const {
    const plan::Over::Bound& bound = over_.frame[side];
    const auto edge = side == 0 ? &Span::begin : &Span::end;
    for (int32_t row = 0; row < std::ssize(frames); ++row) {
      const Span partition = partitions[row];
      if (bound.unbounded) frames[row].*edge = partition.*edge;
      if (bound.rows)
        frames[row].*edge = static_cast<int32_t>(
            std::clamp<int64_t>(row + *bound.rows + side, partition.begin, partition.end));
      if (!limits || limits->IsNull(row)) continue;
      const plan::SortKey& order = over_.order_by[0];
      const auto rows = std::views::iota(partition.begin, partition.end);
      const auto comes_before = [&](int32_t other) {
        if (keys.columns[0]->IsNull(other)) return order.nulls_first;
        return CompareValues({keys.columns[0].get(), other}, {limits.get(), row}) *
                   (order.descending ? -1 : 1) <
               side;
      };
      frames[row].*edge =
          partition.begin +
          static_cast<int32_t>(std::ranges::partition_point(rows, comes_before) - rows.begin());
    }
  }

  // percent_rank, cume_dist and ntile.
  ArrayPtr Distribute(const std::vector<Span>& partitions, const std::vector<Span>& peers) const {
    ColumnBuilder out(over_.call.column.type);
    for (int32_t row = 0; row < std::ssize(peers); ++row) {
      const int32_t first = partitions[row].begin;
      const int32_t size = partitions[row].end - first;
      if (over_.call.name == "ntile") {
        const int64_t least = size / over_.number;
        const int64_t larger = size % over_.number;
        const int64_t place = row - first;
        out.AppendInteger(
            1 + (place < larger * (least + 1) ? place / (least + 1) : (place - larger) / least));
      } else if (over_.call.name == "cume_dist") {
        out.Append(static_cast<double>(peers[row].end - first) / size);
      } else {
        out.Append(static_cast<double>(peers[row].begin - first) / std::max(size - 1, 1));
      }
    }
    return out.Finish();
  }

  // lag, lead and nth_value. The arguments are the value and its default.
  ArrayPtr Pick(const Chunk& args, const std::vector<Span>& partitions,
                const std::vector<Span>& frames) const {
    RowList candidates;
    RowList before;  // How many candidates come before each row.
    for (int32_t row = 0; row <= args.rows; ++row) {
      before.push_back(static_cast<int32_t>(candidates.size()));
      if (row < args.rows && (!over_.skips_nulls || args.columns[0]->IsValid(row)))
        candidates.push_back(row);
    }
    const bool in_frame = over_.call.name == "nth_value";
    const int64_t step = over_.call.name == "lag" ? -over_.number : over_.number;
    RowList sources;
    for (int32_t row = 0; row < args.rows; ++row) {
      const Span within = in_frame ? frames[row] : partitions[row];
      const int64_t at =
          step < 0 ? before[row] + step : before[in_frame ? within.begin : row + 1] + step - 1;
      const bool found = at >= before[within.begin] && at < before[within.end];
      sources.push_back(step == 0 ? row
                        : found   ? candidates[at]
                                  : static_cast<int32_t>(args.rows) + row);
    }
    const std::array both{SelectColumns(args, std::array{0}), SelectColumns(args, std::array{1})};
    return Take(Concatenate(both, {&over_.call.column.type, 1}).columns[0], sources);
  }

  plan::Over over_;
  std::vector<ColumnId> layout_;
  WholeGroups partitions_;
  std::vector<int> output_;
};

}  // namespace

OperatorPtr MakeOver(const plan::Node& node) {
  const auto& over = std::get<plan::Over>(node.operation);
  if (over.IsRanking()) return std::make_unique<RankOperator>(node, over);
  return std::make_unique<OverOperator>(node, over);
}

}  // namespace tailrace
