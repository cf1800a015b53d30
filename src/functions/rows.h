// Turns the body of a function, written for one row, into a kernel. Nulls, constants and the choice
// between an error and a null are handled here, once.
//
// A body takes `Row&` and then its arguments, and never sees a null. It returns its value, an
// optional one, or void after appending to `row.out`. An int64_t argument or result serves every
// type stored as a whole number, a double serves float too, and an Int128 serves decimals.
#pragma once

#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <arrow/array/array_base.h>

#include "base/error.h"
#include "functions/kernel.h"
#include "types/column_builder.h"
#include "types/decimal.h"

namespace tailrace {

using Text = std::string_view;

// These give a body's signature Spark's types where the C++ type alone would not.
struct Bytes : Text {};
struct Date {
  int64_t days;
};
struct Timestamp {
  int64_t micros;
};
// With or without a time zone. `row.zone` is UTC for the latter.
struct AnyTimestamp {
  int64_t micros;
};

// One value of any type.
struct Value {
  const arrow::Array* array;
  int64_t row;

  bool null() const { return array->IsNull(row); }
  int64_t integer() const { return IntegerAt(*array, row); }
  Text text() const { return StringAt(*array, row); }
};

struct Row {
  Value arg(size_t position) const {
    const arrow::Array* array = call.args[position].get();
    return {array, array->length() == 1 ? 0 : index};
  }
  // Fails under ANSI rules, and otherwise gives a null.
  template <typename... Args>
  std::nullopt_t Reject(ErrorKind kind, Text condition, fmt::format_string<Args...> format,
                        Args&&... args) const {
    if (mode == ErrorMode::kAnsi) Fail(kind, condition, format, std::forward<Args>(args)...);
    return std::nullopt;
  }
  void Copy(Value value) { out.AppendFrom(*value.array, value.row); }

  const Call& call;
  const ErrorMode mode;
  const absl::TimeZone zone;
  ColumnBuilder out;
  int64_t index = 0;
  // Empty at the start of each row, for building a string result without allocating.
  std::string text;
};

// A function may not make one string or one array larger than these.
inline constexpr int64_t kMaxResultBytes = int64_t{1} << 30;
inline constexpr int64_t kMaxResultElements = int64_t{1} << 27;
void CheckResultSize(Int128 size, int64_t limit);
// For a result in which `repeated`, such as a separator, can stand any number of times.
void AppendToResult(std::string& result, Text repeated, Text piece);

namespace rows_internal {

// An argument's values as a plain array of `width` bytes each, widened if need be.
class FixedValues {
 public:
  FixedValues(const arrow::Array& array, size_t width);
  FixedValues(FixedValues&&) = default;

 protected:
  std::shared_ptr<arrow::Buffer> copy_;
  const void* values_;
  int64_t mask_;
};

template <typename T>
struct Reader : FixedValues {
  explicit Reader(const arrow::Array& array) : FixedValues(array, sizeof(T)) {}
  T operator[](int64_t row) const { return static_cast<const T*>(values_)[row & mask_]; }
};

template <std::derived_from<Text> T>
struct Reader<T> {
  explicit Reader(const arrow::Array& array)
      : offsets(array.data()->GetValues<int32_t>(1)),
        bytes(array.data()->GetValues<char>(2, 0)),
        mask(array.length() == 1 ? 0 : -1) {}
  T operator[](int64_t row) const {
    return T{Text(bytes + offsets[row & mask], bytes + offsets[(row & mask) + 1])};
  }
  const int32_t* offsets;
  const char* bytes;
  int64_t mask;
};

template <>
struct Reader<Value> {
  explicit Reader(const arrow::Array& values) : array(&values) {}
  Value operator[](int64_t row) const { return {array, array->length() == 1 ? 0 : row}; }
  const arrow::Array* array;
};

// The part of the loop that does not depend on the body.
class Loop {
 public:
  // `width` is that of the body's result, or 0 if it appends to `row.out`.
  Loop(const Call& call, const TypePtr& type, ErrorMode mode, absl::TimeZone zone, size_t width);

  void SetNull(int64_t index);
  ArrayPtr Finish();

  Row row;
  void* values = nullptr;
  // One byte for each row, zero where an argument is null; or null if none is.
  const uint8_t* present = nullptr;

 private:
  size_t width_;
  std::shared_ptr<arrow::Buffer> buffer_;
  std::vector<uint8_t> valid_;
};

template <typename T>
struct Unwrapped : std::type_identity<T> {};
template <typename T>
struct Unwrapped<std::optional<T>> : std::type_identity<T> {};

template <typename Result, typename Body, typename... Readers>
ArrayPtr RunLoop(Loop& loop, const Body& body, const Readers... readers) {
  using T = typename Unwrapped<Result>::type;
  constexpr bool kAppends = std::is_void_v<T> || std::is_base_of_v<Text, T>;
  Row& row = loop.row;
  const uint8_t* const present = loop.present;
  T* const values = static_cast<T*>(loop.values);
  for (int64_t i = 0, rows = row.call.rows; i < rows; ++i) {
    if (present != nullptr && present[i] == 0) {
      if constexpr (kAppends) row.out.AppendNull();
      continue;
    }
    row.index = i;
    if constexpr (kAppends) row.text.clear();
    if constexpr (std::is_void_v<T>) {
      body(row, readers[i]...);
    } else if (const std::optional<T> result = body(row, readers[i]...); !result) {
      loop.SetNull(i);
    } else if constexpr (kAppends) {
      row.out.AppendString(*result);
    } else {
      values[i] = *result;
    }
  }
  return loop.Finish();
}

template <typename Signature>
struct Body;

template <typename Result, typename... Args>
struct Body<std::function<Result(Row&, Args...)>> {
  using Type = typename Unwrapped<Result>::type;
  using Arguments = std::tuple<Args...>;
  static constexpr bool kMayGiveNull = !std::is_same_v<Type, Result> || std::is_void_v<Type>;

  // A call through a function pointer would not be inlined.
  template <auto kBody>
  struct Inlined {
    Result operator()(Row& row, Args... args) const { return kBody(row, args...); }
  };

  template <typename Function>
  static ArrayPtr Run(const Function& body, const Call& call, const TypePtr& type, ErrorMode mode,
                      absl::TimeZone zone) {
    size_t width = 0;
    if constexpr (!std::is_void_v<Type> && !std::is_base_of_v<Text, Type>) width = sizeof(Type);
    Loop loop(call, type, mode, zone, width);
    return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      return RunLoop<Result>(loop, body, Reader<Args>(*call.args[kIndex])...);
    }(std::index_sequence_for<Args...>());
  }
};

template <typename Function>
using BodyOf = Body<decltype(std::function(std::declval<Function>()))>;

// Null for AnyTimestamp.
template <typename T>
TypePtr TypeOf() {
  if constexpr (std::is_same_v<T, bool>)
    return arrow::boolean();
  else if constexpr (std::is_same_v<T, int32_t>)
    return arrow::int32();
  else if constexpr (std::is_same_v<T, int64_t>)
    return arrow::int64();
  else if constexpr (std::is_same_v<T, double>)
    return arrow::float64();
  else if constexpr (std::is_same_v<T, Text>)
    return arrow::utf8();
  else if constexpr (std::is_same_v<T, Bytes>)
    return arrow::binary();
  else if constexpr (std::is_same_v<T, Date>)
    return arrow::date32();
  else if constexpr (std::is_same_v<T, Timestamp>)
    return TimestampType();
  else {
    static_assert(std::is_same_v<T, AnyTimestamp>);
    return nullptr;
  }
}

template <typename... Args>
std::vector<TypePtr> TypesOf(std::tuple<Args...>* /*tag*/) {
  return {TypeOf<Args>()...};
}

Bind WithSignature(std::vector<TypePtr> args, std::vector<ArrayPtr> defaults, TypePtr result,
                   Kernel (*make)(const Binder&, TypePtr));

}  // namespace rows_internal

// A kernel for arguments that already have the types which `body` reads.
template <typename Function>
Kernel Rows(const Binder& binder, TypePtr type, Function body) {
  using Body = rows_internal::BodyOf<Function>;
  return {type, Body::kMayGiveNull || binder.AnyNullable(),
          [body = std::move(body), type, mode = binder.mode, zone = binder.zone](const Call& call) {
            return Body::Run(body, call, type, mode, zone);
          }};
}

// A whole function from a body whose signature says it all. `defaults` stand in for the last
// arguments. A body that appends its result needs `result` to be given.
template <auto kBody>
Bind Simple(std::vector<ArrayPtr> defaults = {}, TypePtr result = nullptr) {
  using Body = rows_internal::BodyOf<decltype(kBody)>;
  if constexpr (!std::is_void_v<typename Body::Type>) {
    if (!result) result = rows_internal::TypeOf<typename Body::Type>();
  }
  return rows_internal::WithSignature(
      rows_internal::TypesOf(static_cast<typename Body::Arguments*>(nullptr)), std::move(defaults),
      std::move(result), [](const Binder& binder, TypePtr type) {
        return Rows(binder, std::move(type), typename Body::template Inlined<kBody>());
      });
}

// For bodies that take any number of arguments through `row.arg`, and append to `row.out`. The
// result is null where one of the first `strict` arguments is; the body sees other nulls.
Kernel EachRow(const Binder& binder, TypePtr type, int strict, std::function<void(Row&)> body);

ArrayPtr IntConstant(int32_t value);

}  // namespace tailrace
