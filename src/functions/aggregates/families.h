// What the families of aggregate functions share, and what each adds to the registry.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/util/bit_util.h>

#include "base/bytes.h"
#include "base/error.h"
#include "functions/aggregates/aggregate.h"

namespace tailrace::aggregates {

struct Entry {
  std::string_view name;
  int min_args;
  int max_args;
  AccumulatorPtr (*make)(const AggregateSignature&);
  bool takes_order = false;
};

std::vector<Entry> Sums();
std::vector<Entry> Picks();
std::vector<Entry> Collections();
std::vector<Entry> Moments();
std::vector<Entry> Bits();
std::vector<Entry> Tallies();

template <typename Type>
AccumulatorPtr Make(const AggregateSignature& signature) {
  return std::make_shared<Type>(signature);
}

[[noreturn]] void FailArgumentType(const AggregateSignature& signature, int index,
                                   std::string_view expected);
// Numbers, and what Spark casts to double for want of one: strings and nulls.
void RequireNumber(const AggregateSignature& signature, int index);

// An argument that must be a constant number, as a double.
double ConstantNumber(const AggregateSignature& signature, int index);
// An optional argument that must be a constant boolean.
bool ConstantFlag(const AggregateSignature& signature, int index);

// A fixed-width column of get(0) to get(rows - 1), each an optional.
template <typename T, typename Get>
ArrayPtr BuildColumn(const TypePtr& type, int64_t rows, Get get) {
  std::shared_ptr<arrow::Buffer> validity = Unwrap(arrow::AllocateEmptyBitmap(rows));
  std::shared_ptr<arrow::Buffer> buffer = Unwrap(arrow::AllocateBuffer(rows * sizeof(T)));
  uint8_t* valid = validity->mutable_data();
  T* values = buffer->mutable_data_as<T>();
  for (int64_t row = 0; row < rows; ++row) {
    const std::optional<T> value = get(row);
    values[row] = value.value_or(T{});
    if (value) arrow::bit_util::SetBit(valid, row);
  }
  return arrow::MakeArray(arrow::ArrayData::Make(type, rows, {validity, buffer}));
}

// Calls visit(row) for each row at which no argument is null.
template <typename Visit>
void ForEachValidRow(std::span<const ArrayPtr> args, int64_t rows, Visit visit) {
  std::vector<const arrow::Array*> with_nulls;
  for (const ArrayPtr& arg : args) {
    if (arg->null_count() > 0) with_nulls.push_back(arg.get());
  }
  if (with_nulls.empty()) {
    for (int64_t row = 0; row < rows; ++row) visit(row);
    return;
  }
  for (int64_t row = 0; row < rows; ++row) {
    bool valid = true;
    for (const arrow::Array* arg : with_nulls) valid = valid && arg->IsValid(row);
    if (valid) visit(row);
  }
}

// An accumulator whose state is a plain struct with Merge(other). Each row is Of(values...).
template <typename State>
class PlainAccumulator : public Accumulator {
 public:
  PlainAccumulator(std::vector<TypePtr> arguments, TypePtr result) {
    static_assert(sizeof(State) % 8 == 0 && alignof(State) <= 8);
    argument_types = std::move(arguments);
    type = std::move(result);
    fixed_bytes = sizeof(State);
  }

  void Merge(const Cells& cells, std::span<const PackedCell> others, Arena&) const override {
    for (int64_t row = 0; row < cells.size(); ++row) {
      cells.fixed<State>(row).Merge(LoadUnaligned<State>(others[row].fixed));
    }
  }

 protected:
  // For one argument, held as T.
  template <typename T>
  static void UpdateFrom(const Cells& cells, std::span<const ArrayPtr> args) {
    const char* values =
        args[0]->data()->buffers[1]->data_as<char>() + args[0]->offset() * sizeof(T);
    ForEachValidRow(args, cells.size(), [&](int64_t row) {
      cells.fixed<State>(row).Merge(State::Of(LoadUnaligned<T>(values + row * sizeof(T))));
    });
  }

  template <typename T, typename Get>
  ArrayPtr FinishAs(const Cells& cells, Get get) const {
    return BuildColumn<T>(type, cells.size(),
                          [&](int64_t row) { return get(cells.fixed<State>(row)); });
  }
};

}  // namespace tailrace::aggregates
