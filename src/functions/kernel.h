// What a scalar function is: a step that checks and coerces its arguments' types, and gives a
// kernel.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "base/settings.h"
#include "functions/batch_inputs.h"
#include "types/chunk.h"

namespace tailrace {

// What bad input, such as an overflow, leads to.
enum class ErrorMode : uint8_t {
  kAnsi,    // An error.
  kLegacy,  // A null, or a value that has wrapped around.
  kTry,     // A null.
};

struct Call {
  // Each has `rows` rows, or is a constant of one row.
  std::span<const ArrayPtr> args;
  // At least one.
  int64_t rows;
  const BatchInputs& batch;
};

struct Kernel {
  // A guard's later arguments are evaluated only for some rows, which is the evaluator's job.
  enum class Guard : uint8_t { kNone, kAnd, kOr, kWhen, kCoalesce };
  enum class Varies : uint8_t { kNever, kByBatch, kByRow };

  TypePtr type;
  bool nullable = true;
  // Returns a column or a constant. Thread-safe.
  std::function<ArrayPtr(const Call&)> run;
  Guard guard = Guard::kNone;
  Varies varies = Varies::kNever;
  // It cannot fail, and running it on excluded rows costs less than leaving them out.
  bool harmless = false;
  // Each row's result depends on the rows before it, so they must come in the input's order.
  bool in_order = false;
  // With the function's name and its arguments, these decide the result.
  ErrorMode mode = ErrorMode::kAnsi;
  absl::TimeZone zone;
  std::string identity;
};

// The arguments of one call while it is being planned.
class Binder {
 public:
  Binder(std::string_view name, const Settings& settings);
  virtual ~Binder() = default;

  virtual int size() const = 0;
  virtual const TypePtr& type(int arg) const = 0;
  virtual bool nullable(int arg) const = 0;
  virtual bool IsLiteral(int arg) const = 0;
  // Null if the argument is not constant.
  virtual ArrayPtr Constant(int arg) const = 0;
  virtual void Cast(int arg, const TypePtr& type) = 0;
  virtual void AddArgument(ArrayPtr constant) = 0;
  virtual void Swap(int a, int b) = 0;

  arrow::Type::type id(int arg) const;
  bool AnyNullable() const;

  static constexpr int kMany = INT32_MAX;
  void ExpectArguments(int least, int most) const;
  // Casts where Spark does so implicitly, and fails otherwise.
  void Coerce(int arg, const TypePtr& type);
  // Leaves a number as it is, and makes a string or a null a double.
  void CoerceToNumber(int arg);
  // Keeps a timestamp_ntz, for which `zone` becomes UTC. Anything else becomes a timestamp.
  void CoerceToAnyTimestamp(int arg);
  // Casts the arguments at `first`, `first + step` and so on to their common type, and returns it.
  TypePtr Unify(int first = 0, int step = 1);
  TypePtr Unify(std::span<const int> args);
  // A string that must be constant and not null.
  std::string ConstantString(int arg);
  [[noreturn]] void FailType(int arg, std::string_view expected) const;
  // `subclass` completes DATATYPE_MISMATCH.
  [[noreturn]] void FailTypes(std::string_view subclass, std::string_view problem) const;

  const std::string name;
  const Settings& settings;
  ErrorMode mode;
  absl::TimeZone zone;
};

using Bind = std::function<Kernel(Binder&)>;

// The try_ form of a function.
Bind Try(Bind bind);
Kernel ConstantKernel(ArrayPtr value);
Kernel Harmless(Kernel kernel);

}  // namespace tailrace
