#include "functions/elements.h"

#include <algorithm>
#include <numeric>

#include "types/compare.h"

namespace tailrace {

int64_t Elements::Find(Value wanted) const {
  for (int64_t i = 0; i < size_; ++i) {
    if (CompareValues((*this)[i], wanted) == 0) return i;
  }
  return -1;
}

int CompareValues(Value a, Value b) {
  if (a.null() || b.null()) return static_cast<int>(b.null()) - static_cast<int>(a.null());
  return ComparatorFor(*a.array->type())(*a.array, a.row, *b.array, b.row);
}

Positions FirstEqualPositions(const Values& values) {
  Positions first(values.size());
  if (values.size() <= 6) {
    for (size_t i = 0; i < values.size(); ++i) {
      while (first[i] < i && CompareValues(values[first[i]], values[i]) != 0) ++first[i];
    }
    return first;
  }
  Positions order(values.size());
  std::ranges::iota(order, 0);
  std::ranges::sort(order, [&](int32_t a, int32_t b) {
    const int sign = CompareValues(values[a], values[b]);
    return sign != 0 ? sign < 0 : a < b;
  });
  for (size_t i = 0; i < order.size(); ++i) {
    const bool repeats = i > 0 && CompareValues(values[order[i - 1]], values[order[i]]) == 0;
    first[order[i]] = repeats ? first[order[i - 1]] : order[i];
  }
  return first;
}

const TypePtr& ExpectArray(Binder& binder, int arg) {
  if (binder.id(arg) == arrow::Type::NA) binder.Cast(arg, ArrayType(arrow::null()));
  if (binder.id(arg) != arrow::Type::LIST) binder.FailType(arg, "ARRAY");
  return binder.type(arg)->field(0)->type();
}

const Fields& ExpectMap(Binder& binder, int arg) {
  if (binder.id(arg) != arrow::Type::MAP) binder.FailType(arg, "MAP");
  return binder.type(arg)->field(0)->type()->fields();
}

}  // namespace tailrace
