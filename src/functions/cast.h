#pragma once

#include "functions/kernel.h"

namespace tailrace {

// Casts the one argument, or fails with DATATYPE_MISMATCH if Spark has no such cast.
Kernel BindCast(Binder& binder, const TypePtr& type);

// The kernel of a cast in the given mode. It has no `run` if Spark has no such cast.
Kernel PlanCast(Binder& binder, const TypePtr& from, const TypePtr& to, ErrorMode mode);
// The same, where either type is a variant.
Kernel PlanVariantCast(Binder& binder, const TypePtr& from, const TypePtr& to);
// Whether Spark lets a value of one type be written into a table's column of another.
bool CanStore(const arrow::DataType& from, const arrow::DataType& to);

// As Java converts: NaN gives 0, and what is out of range gives the nearest end.
int64_t SaturateToLong(double value);

// Whether `value` is in the range of a signed integer of `bits` bits.
constexpr bool FitsBits(int64_t value, int bits) {
  return (value << (64 - bits)) >> (64 - bits) == value;
}

}  // namespace tailrace
