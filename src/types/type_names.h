// The words that name types, shared by the text, DDL and JSON forms.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "types/types.h"

namespace tailrace {

// Deeper types are refused, since code that walks a type recurses.
inline constexpr int kMaxTypeDepth = 200;
void CheckTypeDepth(int depth);

enum class TypeSpelling : uint8_t {
  kSimple,  // "bigint"
  kJson,    // "long"
};
// The name without what a nested type holds: "array", "decimal(10,2)".
std::string KindName(const arrow::DataType& type, TypeSpelling spelling);
// The type that one lower-case word names, or null.
TypePtr TypeNamed(std::string_view word);

inline constexpr std::array<std::string_view, 6> kIntervalUnitNames = {"year", "month",  "day",
                                                                       "hour", "minute", "second"};
// Months in a year or a month; microseconds in the other units.
inline constexpr std::array<int64_t, 6> kIntervalUnitSizes = {
    12, 1, 86'400'000'000, 3'600'000'000, 60'000'000, 1'000'000};

// In backticks, unless it is a plain identifier.
std::string QuoteIfNeeded(std::string_view name);

}  // namespace tailrace
