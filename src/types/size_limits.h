// Limits on the shapes that users and files can ask for. docs/limits.md states them.
#pragma once

#include <cstddef>
#include <string_view>

#include <arrow/type_fwd.h>

namespace tailrace {

// Names are looked up by search, so the cost of a plan grows with the square of this.
inline constexpr size_t kMaxColumns = 20'480;

void CheckColumnCount(size_t columns, std::string_view what);
// For a type that is computed, whose parts can be shared many times over.
void CheckTypeSize(const arrow::DataType& type);

// For a schema, option or log line on its way to Json::parse, whose values copy themselves by
// recursion and find their keys by search. Returns the text; it need not be valid.
std::string_view WithinJsonLimits(std::string_view text);

}  // namespace tailrace
