#pragma once

#include <cstdint>

#include <arrow/type_fwd.h>

namespace tailrace {

// Compares two values, neither null, in Spark's order: NaN is greatest and equals itself, -0.0
// equals 0.0, strings go by bytes, and nulls inside arrays and structs come first.
using Comparator = int (*)(const arrow::Array& a, int64_t a_row, const arrow::Array& b,
                           int64_t b_row);

// False for maps, variants, calendar intervals and whatever contains one.
bool IsOrderable(const arrow::DataType& type);
Comparator ComparatorFor(const arrow::DataType& type);

}  // namespace tailrace
