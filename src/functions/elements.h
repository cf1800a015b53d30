// The insides of one array or map value, for the functions on collections.
#pragma once

#include <ranges>

#include <absl/container/inlined_vector.h>
#include <arrow/array/array_nested.h>

#include "functions/rows.h"

namespace tailrace {

// A run of values in one array.
class Elements {
 public:
  // An array's elements, or a map's entries.
  explicit Elements(Value list) {
    const auto& lists = static_cast<const arrow::ListArray&>(*list.array);
    array_ = lists.values().get();
    begin_ = lists.value_offset(list.row);
    size_ = lists.value_length(list.row);
  }

  // Of entries or other structs.
  Elements Field(int index) const {
    Elements field = *this;
    field.array_ = static_cast<const arrow::StructArray&>(*array_).field(index).get();
    return field;
  }

  int64_t size() const { return size_; }
  Value operator[](int64_t index) const { return {array_, begin_ + index}; }
  auto values() const {
    return std::views::iota(int64_t{0}, size_) |
           std::views::transform([self = *this](int64_t index) { return self[index]; });
  }
  // The position of the first value that equals `wanted`, or -1.
  int64_t Find(Value wanted) const;

 private:
  const arrow::Array* array_;
  int64_t begin_;
  int64_t size_;
};

// Spark's order, with nulls first and equal to each other.
int CompareValues(Value a, Value b);

// Most collections are short, and an allocation would cost more than the work on them.
using Values = absl::InlinedVector<Value, 16>;
using Positions = absl::InlinedVector<int32_t, 16>;

inline void AppendValues(Elements elements, Values& values) {
  for (const Value value : elements.values()) values.push_back(value);
}

// For each value, the position of the first that equals it.
Positions FirstEqualPositions(const Values& values);

// Appends a value to the array that `row` is building.
inline void AppendElement(Row& row, Value value) {
  row.out.child(0).AppendFrom(*value.array, value.row);
}

// These fail if the argument is of another kind, and return the type of what it holds.
const TypePtr& ExpectArray(Binder& binder, int arg);
const Fields& ExpectMap(Binder& binder, int arg);

// map[key]
Kernel BindMapLookup(Binder& binder);

}  // namespace tailrace
