#include "plan/streaming_rules.h"

#include <algorithm>

#include "base/error.h"
#include "base/overloaded.h"
#include "plan/join_shape.h"

namespace tailrace::plan {
namespace {

// What lies at or below a node, on its streaming inputs.
struct Below {
  bool aggregate = false;
  bool watermark = false;
};

class Checker {
 public:
  explicit Checker(OutputMode mode) : mode_(mode) {}

  Below Check(const Node& node) const {
    Below below;
    if (!node.streaming) return below;
    for (const NodePtr& input : node.inputs) {
      const Below found = Check(*input);
      below = {below.aggregate || found.aggregate, below.watermark || found.watermark};
    }
    Node::Operation operation = node.operation;
    ForEachExpr(operation, [](const ExprPtr& expr) {
      if (NeedsOrder(*expr) && ToString(*expr).contains("monotonically_increasing_id()"))
        Unsafe("monotonically_increasing_id() is not supported on a stream");
    });
    std::visit(Overloaded{
                   [&](const Watermark&) {
                     if (std::exchange(below.watermark, true)) {
                       Unsafe("Redefining watermark is disallowed: this stream already has one");
                     }
                   },
                   [&](const Aggregate& aggregate) {
                     RequireFinalInput(below, "Another aggregation");
                     CheckAggregate(aggregate);
                     below.aggregate = true;
                   },
                   [&](const Deduplicate&) { RequireFinalInput(below, "Deduplication"); },
                   [&](const Join& join) { CheckJoin(node, join); },
                   [&](const Union&) {
                     if (!std::ranges::all_of(node.inputs, &Node::streaming)) {
                       Unsafe("Union between streaming and batch DataFrames is not supported");
                     }
                   },
                   [&](const Sort&) {
                     if (!below.aggregate || mode_ != OutputMode::kComplete) {
                       Unsafe("Sorting a stream needs an aggregation in complete output mode");
                     }
                   },
                   [&](const Limit& limit) {
                     if (limit.offset != 0) Unsafe("Offset is not supported on a stream");
                     if (mode_ == OutputMode::kUpdate) {
                       Unsafe("Limits are not supported on a stream in update output mode");
                     }
                   },
                   [&](const Apply& apply) {
                     if (apply.by_group) RequireFinalInput(below, "A function of groups");
                     if (apply.mode.value_or(mode_) != mode_)
                       Unsafe("The query's output mode must be that of its stateful function");
                     below.aggregate |= apply.mode == OutputMode::kUpdate;
                   },
                   [&](const Over&) {
                     if (mode_ != OutputMode::kAppend) {
                       FailAnalysis("NON_TIME_WINDOW_NOT_SUPPORTED_IN_STREAMING",
                                    "Ranking within windows needs the append output mode.");
                     }
                   },
                   [](const auto&) {},
               },
               node.operation);
    return below;
  }

  [[noreturn]] void FailMode(std::string_view operation) const {
    constexpr std::array kNames = {"append", "update", "complete"};
    FailAnalysis("STREAMING_OUTPUT_MODE.UNSUPPORTED_OPERATION",
                 "Invalid streaming output mode: {}. This output mode is not supported for {}.",
                 kNames[static_cast<int>(mode_)], operation);
  }

 private:
  [[noreturn]] static void Unsafe(std::string_view reason) {
    FailAnalysis("_LEGACY_ERROR_TEMP_3102", "{}.", reason);
  }

  void RequireFinalInput(const Below& below, const std::string& what) const {
    if (below.aggregate && mode_ != OutputMode::kAppend) {
      Unsafe(what +
             " after a streaming aggregation needs the append output mode, since updated rows "
             "would be counted again");
    }
  }

  void CheckAggregate(const Aggregate& aggregate) const {
    const Columns keys = NewColumns(Aggregate{aggregate.keys, {}, aggregate.window});
    if (mode_ == OutputMode::kAppend && std::ranges::none_of(keys, [](const Column& key) {
          return key.delay_micros.has_value();
        })) {
      FailMode("streaming aggregations without a watermark on a grouping key");
    }
    if (std::ranges::any_of(keys, &Column::is_session)) {
      if (mode_ == OutputMode::kUpdate) FailMode("session window streaming aggregations");
      if (keys.size() == 1) Unsafe("A session window on a stream needs another grouping key");
    }
  }

  void CheckJoin(const Node& node, const Join& join) const {
    const bool left = node.inputs[0]->streaming;
    const bool right = node.inputs[1]->streaming;
    const JoinType type = join.type;
    if (left != right) {
      const bool keeps_static_side =
          type == JoinType::kFull ||
          (left ? type == JoinType::kRight : type != JoinType::kInner && type != JoinType::kRight);
      if (keeps_static_side) {
        Unsafe("A join of a stream and a static table cannot preserve the static side's rows");
      }
      return;
    }
    if (mode_ != OutputMode::kAppend) {
      Unsafe("A join between two streams needs the append output mode");
    }
    if (type == JoinType::kAnti) Unsafe("Anti joins with a stream on the right are not supported");
    const JoinShape shape = ShapeOf(node);
    if (shape.keys[0].empty()) Unsafe("A join between two streams needs an equality between them");
    const bool left_ends = shape.time_key || shape.reach[0];
    const bool right_ends = shape.time_key || shape.reach[1];
    if ((type != JoinType::kInner && type != JoinType::kRight && !left_ends) ||
        ((type == JoinType::kRight || type == JoinType::kFull) && !right_ends)) {
      Unsafe(
          "An outer or semi join between two streams needs a watermark in the join keys, or "
          "watermarks on both sides and a condition that bounds one event time by the other");
    }
  }

  OutputMode mode_;
};

}  // namespace

void CheckStreamingRules(const Node& root, OutputMode mode) {
  const Checker checker(mode);
  if (!checker.Check(root).aggregate && mode == OutputMode::kComplete) {
    checker.FailMode("a stream with no aggregation");
  }
}

}  // namespace tailrace::plan
