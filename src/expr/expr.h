// Typed expressions. They are immutable, and the Make functions check types and insert Spark's
// implicit casts, failing with Spark's error classes.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/settings.h"
#include "types/chunk.h"

namespace tailrace {

// A column's identity, unique in the process. Names can repeat; these cannot.
enum class ColumnId : int64_t {};
ColumnId NewColumnId();

struct Expr;
using ExprPtr = std::shared_ptr<const Expr>;
struct Kernel;

struct Expr {
  enum class Kind : uint8_t { kColumn, kLiteral, kCall };

  Kind kind;
  TypePtr type;
  bool nullable = true;

  ColumnId column{};  // kColumn
  ArrayPtr value;     // kLiteral: one row

  // kColumn: the column's name. kCall: the function's name, one for all its aliases. Operators are
  // "+", "-", "*", "/", "%", "=", "<=>", "<", "<=", ">", ">=", "and", "or" and "not"; a cast is
  // "cast"; a struct's field is "get_field", with the field's position as a second, int argument.
  std::string name;
  std::vector<ExprPtr> args;
  std::shared_ptr<const Kernel> kernel;
};

ExprPtr MakeColumn(ColumnId id, std::string name, TypePtr type, bool nullable);
ExprPtr MakeLiteral(ArrayPtr value);
// Returns `value` itself if it has that type.
ExprPtr MakeCast(ExprPtr value, const TypePtr& type, const Settings& settings, bool is_try = false);
// The cast for writing into a table's column, which refuses more than MakeCast does.
ExprPtr MakeStoreCast(ExprPtr value, const arrow::Field& column, const Settings& settings);
// value.key or value[key], for a struct, an array of structs, an array or a map.
ExprPtr MakeExtract(ExprPtr value, ExprPtr key, const Settings& settings);

// Any scalar function or operator, by the lower-case name that PySpark sends or SQL spells. Beyond
// those: "when" (condition, value, ..., optional else), "in" (value, list...), "negative",
// "isnull", "isnotnull", "between", "like", "rlike", "div". `struct` is the analyser's job: it
// becomes "named_struct". Fails with UNRESOLVED_ROUTINE if there is no such function.
ExprPtr MakeCall(std::string_view name, std::vector<ExprPtr> args, const Settings& settings);

// A call of a kernel that is not in the registry.
ExprPtr MakeKernelCall(std::string name, std::vector<ExprPtr> args, Kernel kernel);

// Spark's name for a result column: "(age + 1)", "CASE WHEN a THEN b END", "upper(name)". `name` is
// spelled as in MakeCall, and `args` are the names of the arguments as the user gave them.
std::string CallDisplayName(std::string_view name, const std::vector<std::string>& args);
std::string LiteralDisplayName(const arrow::Array& value, const Settings& settings);

// The same value for the same row, in any batch: false for rand(), uuid(), current_timestamp().
bool IsDeterministic(const Expr& expr);
// Whether a row's value depends on the rows before it, as with a seeded rand().
bool NeedsOrder(const Expr& expr);
// The one-row value of a deterministic expression that reads no column, or null for any other.
// Throws if evaluating it fails.
ArrayPtr ConstantValue(const ExprPtr& expr);
// Replaces constant parts by literals. A part that fails is kept, since a guard may exclude it.
ExprPtr Fold(const ExprPtr& expr);

// Rebuilds an expression from the top down. `replace` returns null to keep a node and look inside
// it; what it returns instead must have the node's type.
ExprPtr Rewrite(const ExprPtr& expr, const std::function<ExprPtr(const ExprPtr&)>& replace);
void ForEachColumn(const Expr& expr, const std::function<void(ColumnId)>& visit);
// True if the two always give the same value, judging by their structure.
bool SameExpr(const Expr& a, const Expr& b);
// The parts of a chain of ANDs, in order.
std::vector<ExprPtr> Conjuncts(const ExprPtr& condition);
// Readable text with column names, casts and literals, and no ids: for plans and fingerprints.
std::string ToString(const Expr& expr);

}  // namespace tailrace
