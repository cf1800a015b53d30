// The unresolved plan: what a user asked for, with names not yet looked up. Spark Connect messages
// and SQL text both become this. Nodes are immutable and may be shared.
#pragma once

#include <any>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "plan/source.h"
#include "plan/user_function.h"

namespace tailrace::plan {
struct Scope;
}

namespace tailrace::ast {

// Front ends refuse deeper expressions and plans, so that recursion over them is safe.
inline constexpr int kMaxDepth = 1000;

struct Expr;
struct Relation;
using ExprPtr = std::shared_ptr<const Expr>;
using RelationPtr = std::shared_ptr<const Relation>;
using Exprs = std::vector<ExprPtr>;
using Name = std::vector<std::string>;  // a.b.c

struct Literal {
  ArrayPtr value;
};
struct Column {
  Name name;
  std::optional<int64_t> plan_id;  // The DataFrame that `df.x` was taken from.
};
struct Star {
  Name qualifier;
  std::optional<int64_t> plan_id;
  std::vector<Name> except;
  std::optional<std::string> pattern;  // colRegex: only the columns whose names match.
};

// A visible column that the analyser has picked itself, since names can repeat.
struct Picked {
  ColumnId id;
};

struct SortKey {
  ExprPtr value;
  bool descending = false;
  bool nulls_first = true;
};
// Functions and operators, named in lower case as for MakeCall. Aggregates and generators too.
struct Call {
  std::string name;
  Exprs args;
  bool distinct = false;
  ExprPtr filter;
  std::vector<SortKey> within_group;
};

// A call of a function that the user wrote. The last arguments may have names.
struct UserCall {
  UserFunctionPtr function;
  Exprs args;
  std::vector<std::string> keywords;
};

struct Lambda {
  std::vector<std::string> parameters;
  ExprPtr body;
};
struct Cast {
  ExprPtr value;
  TypePtr type;
  bool is_try = false;
};
struct Alias {
  ExprPtr value;
  std::vector<std::string> names;  // Several only for a generator.
  std::string metadata;            // A JSON object, or empty.
};
// value.key and value[key]
struct Extract {
  ExprPtr value;
  ExprPtr key;
};
struct WindowSpec {
  struct Bound {
    enum class Kind : uint8_t { kUnbounded, kCurrentRow, kPreceding, kFollowing } kind;
    ExprPtr distance;
  };
  struct Frame {
    bool by_rows;
    Bound start;
    Bound end;
  };
  Exprs partition_by;
  std::vector<SortKey> order_by;
  std::optional<Frame> frame;
};

// function(...) OVER (...)
struct Over {
  ExprPtr function;
  // Shared, since SQL can define a window after its uses.
  std::shared_ptr<const WindowSpec> window;
};

struct Subquery {
  enum class Kind : uint8_t { kScalar, kExists, kIn } kind;
  RelationPtr query;
  Exprs values;  // The left side of IN.
};

// An expression whose aggregates see only the rows that meet the condition.
struct PivotCell {
  ExprPtr value;
  ExprPtr condition;
};

struct Expr {
  std::variant<Literal, Column, Star, Picked, Call, UserCall, Lambda, Cast, Alias, Extract, Over,
               Subquery, PivotCell>
      node;
};

template <typename Node>
ExprPtr MakeExpr(Node node) {
  return std::make_shared<const Expr>(std::move(node));
}

inline ExprPtr MakeCallOf(std::string name, Exprs args) {
  return MakeExpr(Call{std::move(name), std::move(args)});
}

inline ExprPtr MakeText(std::string_view text) { return MakeExpr(Literal{StringConstant(text)}); }

struct Read {
  ReadSpec spec;
};
// A source that the session holds open, such as a memory sink's table.
struct Opened {
  SourcePtr source;
  Name qualifier;
};
// A table, a view or a common table expression.
struct Table {
  Name name;
  Options options;
  bool streaming = false;  // STREAM(name) or readStream.table(name)
};
// createDataFrame. With a schema, the columns are renamed and cast to it.
struct LocalData {
  Fields fields;
  std::vector<Chunk> chunks;
  std::optional<Fields> schema;
};
// VALUES. One row with no columns is the input of a SELECT without FROM.
struct Values {
  std::vector<Exprs> rows;
};
// range(...) and explode(...) in FROM.
struct TableFunction {
  std::string name;
  Exprs args;
};
// A select list, with all the clauses that can refer to it or to its input. An aggregate if it has
// `group_by` or calls an aggregate function.
struct Select {
  RelationPtr input;
  Exprs items;
  std::optional<Exprs> group_by;
  bool group_by_all = false;
  // DataFrame.groupBy: the keys come first in the output, before `items`. Otherwise, as in SQL, a
  // key may be the position or the alias of an item.
  bool output_keys = false;
  ExprPtr having;
  bool distinct = false;
  // ROLLUP, CUBE and GROUPING SETS: the keys of each set, all of which `group_by` has too.
  std::vector<Exprs> grouping_sets;
  std::vector<SortKey> order_by;  // SQL only: a key may be the position of an item.
};
struct Filter {
  RelationPtr input;
  ExprPtr condition;
};
enum class JoinType : uint8_t { kInner, kLeft, kRight, kFull, kSemi, kAnti };
struct Join {
  RelationPtr left;
  RelationPtr right;
  JoinType type = JoinType::kInner;
  ExprPtr condition;
  std::vector<std::string> using_columns;
  bool natural = false;
  bool lateral = false;  // The right side can read the left side's columns.
};
// UNION ALL. UNION is a Select with `distinct` above it.
struct Union {
  RelationPtr left;
  RelationPtr right;
  bool by_name = false;
  bool allow_missing = false;
};
struct Sort {
  RelationPtr input;
  std::vector<SortKey> keys;
};
struct Limit {
  RelationPtr input;
  ExprPtr count;   // Null for no limit.
  ExprPtr offset;  // Null for none.
};
// dropDuplicates, distinct() and dropDuplicatesWithinWatermark.
struct Deduplicate {
  RelationPtr input;
  std::optional<std::vector<std::string>> columns;  // Absent for all.
  bool within_watermark = false;
};
struct Watermark {
  RelationPtr input;
  ExprPtr time;   // A column, or an Alias that adds one.
  ExprPtr delay;  // A constant string or interval.
};
// AS name(columns), DataFrame.alias and toDF. Either part may be absent.
struct Rename {
  RelationPtr input;
  std::string qualifier;
  std::optional<std::vector<std::string>> columns;
};
struct WithColumns {
  RelationPtr input;
  std::vector<Alias> columns;
};
struct RenameColumns {
  RelationPtr input;
  std::vector<std::pair<std::string, std::string>> renames;
};
struct Drop {
  RelationPtr input;
  std::vector<std::string> names;
  Exprs columns;
};
struct LateralView {
  RelationPtr input;
  ExprPtr generator;
  bool outer = false;
  std::string qualifier;
  std::vector<std::string> columns;
};
struct Observe {
  RelationPtr input;
  std::string name;
  Exprs metrics;
};
// repartition, coalesce and hints: they change no row.
struct Hint {
  RelationPtr input;
  int partitions = 0;  // 0 if it does not say.
  bool at_most = false;
  Exprs partition_by;
};
// What a MERGE, UPDATE or DELETE does. Its columns are the action's number, the target's
// `row_column`, and then the target's columns with their new values.
struct Changes {
  struct Clause {
    enum class When : uint8_t { kMatched, kNotMatched, kNotMatchedBySource } when;
    enum class Action : uint8_t { kInsert, kUpdate, kDelete } action;
    ExprPtr condition;
    std::vector<std::pair<Name, ExprPtr>> assignments;  // None for `*`.
  };

  RelationPtr target;
  std::string row_column;
  RelationPtr source;  // With none, the rows that meet the condition are the matched ones.
  ExprPtr condition;
  std::vector<Clause> clauses;
  bool evolves = false;  // Then `*` passes over the columns that the source lacks.
};
struct With {
  std::vector<std::pair<std::string, RelationPtr>> definitions;
  RelationPtr body;
  bool recursive = false;
};

// A relation that is analysed by a function of its inputs' scopes: see reshape.h.
struct Derived {
  std::vector<RelationPtr> inputs;
  std::function<plan::Scope(std::vector<plan::Scope> inputs, const Settings& settings)> analyze;
  // The arguments of the call that made it, as a tuple, by which another process makes it again.
  std::any arguments;
};

struct Relation {
  std::variant<Read, Opened, Table, LocalData, Values, TableFunction, Select, Filter, Join, Union,
               Sort, Limit, Deduplicate, Watermark, Rename, WithColumns, RenameColumns, Drop,
               LateralView, Observe, Hint, Changes, With, Derived>
      node;
  std::optional<int64_t> plan_id;
};

template <typename Node>
RelationPtr MakeRelation(Node node, std::optional<int64_t> plan_id = std::nullopt) {
  return std::make_shared<const Relation>(std::move(node), plan_id);
}

}  // namespace tailrace::ast
