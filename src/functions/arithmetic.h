// What the files that implement the arithmetic operators share.
#pragma once

#include "functions/rows.h"
#include "types/text.h"

namespace tailrace {

enum class Operator : uint8_t { kAdd, kSubtract, kMultiply, kDivide, kDiv, kRemainder, kPmod };

// Both arguments are decimals.
Kernel BindDecimalArithmetic(Binder& binder, Operator op);
// An argument is a date, a timestamp or an interval. The kernel has no `run` if the types do not
// fit.
Kernel BindTemporalArithmetic(Binder& binder, Operator op);

std::nullopt_t RejectZeroDivisor(const Row& row, Operator op);
std::nullopt_t RejectOverflow(const Row& row);

// Adds months and days on the wall clock, and then microseconds as elapsed time. Overflow is an
// error in every mode but kTry.
std::optional<int64_t> AddToTimestamp(const Row& row, int64_t micros, int64_t months, int64_t days,
                                      Int128 elapsed);

// A value of any of the three interval types.
CalendarInterval IntervalAt(Value value);

}  // namespace tailrace
