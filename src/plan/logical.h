// The resolved plan. Columns are known by identity, never by name or position.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "expr/expr.h"
#include "functions/aggregates/aggregate.h"
#include "plan/ast.h"
#include "plan/sink.h"
#include "plan/source.h"

namespace tailrace::plan {

using ast::JoinType;

struct Column {
  ColumnId id;
  std::string name;
  TypePtr type;
  bool nullable = true;
  // Set if the watermark applies to this column: a timestamp, or a window judged by its end.
  std::optional<int64_t> delay_micros;
  bool is_session = false;
  std::string metadata;  // What an alias gave it, as JSON.

  ExprPtr Ref() const { return MakeColumn(id, name, type, nullable); }
};
using Columns = std::vector<Column>;

// A new column for an expression's value.
Column ColumnFor(const Expr& expr, std::string name);
std::vector<ColumnId> IdsOf(const Columns& columns);
std::vector<TypePtr> TypesOf(const Columns& columns);
Fields FieldsOf(const Columns& columns);

struct Computed {
  Column column;
  ExprPtr expr;
};

struct Scan {
  SourcePtr source;
  Columns fields;                // All of the source's.
  std::vector<ExprPtr> filters;  // Hints: a Filter above still applies them.
  bool is_one_row = false;       // The input of a SELECT without FROM.
};
// Adds columns to those of its input.
struct Extend {
  std::vector<Computed> columns;
};
struct Filter {
  ExprPtr condition;
};
struct Watermark {
  Column time;
};

struct WindowSpec {
  int64_t size = 0;
  int64_t slide = 0;
  int64_t offset = 0;
  bool operator==(const WindowSpec&) const = default;
};
// Repeats each row for each window that it is in, and drops rows with a null time.
struct TimeWindow {
  Column window;
  ExprPtr time;
  WindowSpec spec;
  ExprPtr session_end;  // If set, `spec` is unused, and the one window is [time, session_end).
};

struct AggregateCall {
  Column column;
  std::string name;
  AccumulatorPtr accumulator;
  std::vector<ExprPtr> args;
  ExprPtr filter;
};
struct Aggregate {
  std::vector<Computed> keys;
  std::vector<AggregateCall> calls;
  // A further key. The optimiser moves a TimeWindow here, so that rows need not be repeated.
  std::optional<TimeWindow> window;
};

struct Deduplicate {
  std::vector<ExprPtr> keys;
  std::optional<Column> time;  // Rows that are late by it are dropped.
  enum class Expiry : uint8_t { kNever, kAtTime, kAfterDelay } expiry = Expiry::kNever;
  // If set, no row is dropped, and this column says whether a row is the first of its key.
  std::optional<Column> mark;
};

struct Join {
  JoinType type;
  std::vector<ExprPtr> conditions;  // All must hold.
  // Each side's visible columns that the watermark applies to.
  std::array<Columns, 2> times;
};
struct Union {
  Columns columns;
  std::vector<std::vector<ColumnId>> sources;  // For each input, what feeds each column.
};

struct SortKey {
  ExprPtr expr;
  bool descending = false;
  bool nulls_first = true;
};
std::vector<ExprPtr> ExprsOf(const std::vector<SortKey>& keys);

struct Sort {
  std::vector<SortKey> keys;
  std::optional<int64_t> limit;  // No more rows than this are needed.
};
struct Limit {
  std::optional<int64_t> count;
  int64_t offset = 0;
};

struct Generate {
  ExprPtr collection;  // An array or a map.
  bool outer = false;
  bool position = false;  // The first column is the element's position.
  bool flatten = false;   // Each field of an element is a column.
  Columns columns;
};
// A function with OVER.
struct Over {
  // Where a frame starts or ends: so many rows from the current one, or at a value of the sort key.
  // With neither, it is at the edge of the partition or of the current row's peers.
  struct Bound {
    bool unbounded = false;
    std::optional<int64_t> rows;
    ExprPtr value;
  };

  bool IsRanking() const {
    return call.name == "row_number" || call.name == "rank" || call.name == "dense_rank";
  }

  AggregateCall call;  // With no accumulator unless it is an aggregate.
  int64_t number = 0;  // The constant of lag, lead, nth_value or ntile.
  bool skips_nulls = false;
  std::vector<ExprPtr> partition_by;
  std::vector<SortKey> order_by;
  std::array<Bound, 2> frame;
  // On a stream: the partition key by which rows wait for the watermark.
  std::optional<Column> closes_at;
};

// Hands rows to a user's function, and gives what that makes of them. A second input is the
// initial state, with the same keys.
struct Apply {
  struct Input {
    Columns columns;
    Columns keys;
  };
  enum class Timers : uint8_t { kNone, kProcessingTime, kEventTime };

  UserFunctionPtr function;
  std::vector<Input> inputs;
  Columns columns;
  Options parameters;
  bool by_group = false;
  bool keeps_state = false;
  Timers timers = Timers::kNone;
  std::optional<Column> time;  // Rows that are late by it are dropped.
  std::optional<OutputMode> mode;
};

struct Observe {
  std::string name;
  std::vector<AggregateCall> calls;
  std::vector<Computed> metrics;  // Over the calls' columns.
};

struct Node;
using NodePtr = std::shared_ptr<const Node>;

struct Node {
  using Operation =
      std::variant<Scan, Extend, Filter, Watermark, TimeWindow, Aggregate, Deduplicate, Join, Union,
                   Sort, Limit, Generate, Over, Apply, Observe>;
  Operation operation;
  std::vector<NodePtr> inputs;
  bool streaming = false;
  // For a node that can reject rows: each input's columns as the user saw them.
  std::vector<Columns> rejected_columns;
  // The columns that the node's parent reads. The optimiser sets it.
  Columns output;
};

// The node is streaming if an input is.
NodePtr MakeNode(Node::Operation operation, std::vector<NodePtr> inputs,
                 std::vector<Columns> rejected_columns = {});
NodePtr WithInputs(const Node& node, std::vector<NodePtr> inputs);

// The columns that a node makes, as against those that it passes on.
Columns NewColumns(const Node::Operation& operation);
// False if a node gives only the columns that it makes.
bool PassesColumns(const Node& node);
// Every column that a node could give.
Columns AvailableColumns(const Node& node);
// Lets `change` see or replace each expression that a node evaluates over its inputs.
void ForEachExpr(Node::Operation& operation, const std::function<void(ExprPtr&)>& change);
bool ReadsAny(const Expr& expr, const Columns& columns);
bool ReadsOnly(const Expr& expr, const Columns& columns);
// The conditions joined by AND, or null if there are none.
ExprPtr AllOf(const std::vector<ExprPtr>& conditions, const Settings& settings);

// A plan and its result's columns, in order and with their final names.
struct Query {
  NodePtr root;
  Columns columns;
  WriteSpec::Shape shape;
};

std::string Explain(const Node& root);

}  // namespace tailrace::plan
