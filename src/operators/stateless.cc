// Operators that make their output from one chunk at a time.
#include <algorithm>
#include <numeric>

#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/type.h>

#include "base/error.h"
#include "expr/evaluator.h"
#include "operators/event_time.h"
#include "operators/factories.h"
#include "operators/layout.h"

namespace tailrace {
namespace {

using Emit = std::function<void(Chunk)>;
using Step = std::function<void(Batch&, const Chunk&, const Emit&)>;

// One step for each input.
class StatelessOperator : public Operator {
 public:
  explicit StatelessOperator(std::vector<Step> steps) : steps_(std::move(steps)) {}

  void Run(Batch& batch, const Consumer& out) override {
    for (size_t i = 0; i < inputs.size(); ++i) {
      inputs[i]->Run(batch, [&](int worker, const Chunk& chunk) {
        steps_[i](batch, chunk, [&](Chunk result) {
          if (result.rows > 0) out(worker, std::move(result));
        });
      });
    }
  }

 private:
  std::vector<Step> steps_;
};

OperatorPtr MakeStateless(Step step) {
  return std::make_unique<StatelessOperator>(std::vector{std::move(step)});
}

Evaluator EvaluatorFor(const plan::Node& node, const std::vector<ExprPtr>& exprs) {
  return {exprs, plan::IdsOf(node.inputs[0]->output)};
}

// Builds the output of a node that repeats input rows and adds columns to them.
class Repeater {
 public:
  explicit Repeater(const plan::Node& node)
      : output_(PositionsOf(node.output, InputThenNewColumns(node))) {}

  Chunk operator()(const Chunk& input, const std::vector<int32_t>& rows,
                   const std::vector<ArrayPtr>& added) const {
    Chunk result{.rows = std::ssize(rows)};
    const int width = static_cast<int>(input.columns.size());
    for (const int position : output_) {
      result.columns.push_back(position < width ? Take(input.columns[position], rows)
                                                : added[position - width]);
    }
    return result;
  }

 private:
  std::vector<int> output_;
};

std::vector<ArrayPtr> GeneratedColumns(const plan::Generate& generate,
                                       const arrow::ListArray& lists,
                                       const std::vector<int32_t>& rows,
                                       const std::vector<int32_t>& elements) {
  std::vector<ArrayPtr> columns;
  if (generate.position) {
    arrow::Int32Builder positions;
    for (size_t i = 0; i < rows.size(); ++i) {
      Check(elements[i] < 0 ? positions.AppendNull()
                            : positions.Append(elements[i] - lists.value_offset(rows[i])));
    }
    columns.push_back(Unwrap(positions.Finish()));
  }
  const ArrayPtr values = Take(lists.values(), elements);
  if (!generate.flatten) columns.push_back(values);
  for (int i = 0; generate.flatten && i < values->num_fields(); ++i) {
    columns.push_back(StructField(values, i));
  }
  return columns;
}

}  // namespace

OperatorPtr MakeExtend(const plan::Node& node) {
  const auto& computed = std::get<plan::Extend>(node.operation).columns;
  std::vector<ExprPtr> exprs;
  for (const plan::Column& column : node.output) {
    const auto found = std::ranges::find_if(
        computed, [&](const plan::Computed& item) { return item.column.id == column.id; });
    exprs.push_back(found == computed.end() ? column.Ref() : found->expr);
  }
  return MakeStateless(
      [evaluator = EvaluatorFor(node, exprs)](Batch& batch, const Chunk& chunk, const Emit& emit) {
        emit(evaluator.Evaluate(chunk, batch.inputs));
      });
}

OperatorPtr MakeFilter(const plan::Node& node) {
  return MakeStateless(
      [evaluator = EvaluatorFor(node, {std::get<plan::Filter>(node.operation).condition}),
       output = PositionsOf(node.output, node.inputs[0]->output)](Batch& batch, const Chunk& chunk,
                                                                  const Emit& emit) {
        emit(KeepRows(SelectColumns(chunk, output),
                      TrueRows(*evaluator.Evaluate(chunk, batch.inputs).columns[0])));
      });
}

OperatorPtr MakeUnion(const plan::Node& node) {
  std::vector<Step> steps;
  for (const auto& sources : std::get<plan::Union>(node.operation).sources) {
    std::vector<int> positions;
    for (const ColumnId id : sources) {
      positions.push_back(PositionOf(id, node.inputs[steps.size()]->output));
    }
    steps.emplace_back([positions](Batch&, const Chunk& chunk, const Emit& emit) {
      emit(SelectColumns(chunk, positions));
    });
  }
  return std::make_unique<StatelessOperator>(std::move(steps));
}

OperatorPtr MakeGenerate(const plan::Node& node) {
  const auto& generate = std::get<plan::Generate>(node.operation);
  return MakeStateless(
      [generate, evaluator = EvaluatorFor(node, {generate.collection}), repeat = Repeater(node)](
          Batch& batch, const Chunk& chunk, const Emit& emit) {
        const ArrayPtr collection = evaluator.Evaluate(chunk, batch.inputs).columns[0];
        const auto& lists = static_cast<const arrow::ListArray&>(*collection);
        std::vector<int32_t> rows;
        std::vector<int32_t> elements;
        const auto flush = [&] {
          emit(repeat(chunk, rows, GeneratedColumns(generate, lists, rows, elements)));
          rows.clear();
          elements.clear();
        };
        for (int32_t row = 0; row < chunk.rows; ++row) {
          const int32_t length = lists.IsNull(row) ? 0 : lists.value_length(row);
          for (int32_t i = 0; i < std::max<int32_t>(length, generate.outer ? 1 : 0); ++i) {
            rows.push_back(row);
            elements.push_back(length == 0 ? -1 : lists.value_offset(row) + i);
            if (rows.size() == kChunkRows) flush();
          }
        }
        flush();
      });
}

OperatorPtr MakeTimeWindow(const plan::Node& node) {
  const auto& window = std::get<plan::TimeWindow>(node.operation);
  std::vector<ExprPtr> exprs{window.time};
  if (window.session_end) exprs.push_back(window.session_end);
  return MakeStateless(
      [window, evaluator = EvaluatorFor(node, exprs), repeat = Repeater(node),
       origin = OriginOf(node, 0)](Batch& batch, const Chunk& chunk, const Emit& emit) {
        const Chunk bounds = evaluator.Evaluate(chunk, batch.inputs);
        const std::vector<int64_t> times = EventTimes(bounds.columns[0]);
        auto [timed, untimed] = SplitAt(times, kNever - 1);
        batch.rejects.ReportRows(RejectReason::kNullTime, origin, chunk, untimed);

        if (window.session_end) {
          const std::vector<int64_t> ends = EventTimes(bounds.columns[1]);
          std::erase_if(
              timed, [&](int32_t row) { return ends[row] == kNever || ends[row] <= times[row]; });
          const Chunk kept = KeepRows(bounds, timed);
          return emit(repeat(chunk, timed,
                             {WindowColumn(window.window.type, kept.columns[0], kept.columns[1])}));
        }
        const plan::WindowSpec& spec = window.spec;
        std::vector<int32_t> rows;
        std::vector<int64_t> starts;
        const auto flush = [&] {
          emit(repeat(chunk, rows,
                      {WindowColumn(window.window.type, std::exchange(starts, {}), spec.size)}));
          rows.clear();
        };
        Floor last_start(spec.slide, spec.offset);
        for (const int32_t row : timed) {
          for (int64_t start = last_start(times[row]); start + spec.size > times[row];
               start -= spec.slide) {
            rows.push_back(row);
            starts.push_back(start);
            if (rows.size() == kChunkRows) flush();
          }
        }
        flush();
      });
}

}  // namespace tailrace
