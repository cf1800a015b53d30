#pragma once

#include <string_view>

#include "types/types.h"

namespace tailrace {

// A type or a schema as users write it: Spark's JSON, a type ("ARRAY<INT>"), or a list of columns
// ("a INT NOT NULL, b STRING"), which gives a struct.
TypePtr ParseSchemaOrType(std::string_view text);

// Only the JSON form.
TypePtr ParseJsonType(std::string_view text);

// Parses the type that starts at `position` in a longer SQL text, and moves `position` past it.
TypePtr ParseTypeAt(std::string_view text, size_t& position);
// Likewise for a list of columns.
Fields ParseColumnsAt(std::string_view text, size_t& position);

}  // namespace tailrace
